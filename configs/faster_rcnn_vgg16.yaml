# The paper's detector: Faster R-CNN on a VGG-16 from ImageNet weights, fine-tuned above its second stage. For GPUs.
# It sets every key that frozen_dinov2.yaml does, so that a study can lay it over the methods in paper/.
VERSION: 2
OUTPUT_DIR: output/faster_rcnn_vgg16
MODEL:
  META_ARCHITECTURE: HybridRCNN
  WEIGHTS: hf://timm/vgg16.tv_in1k
  PIXEL_MEAN: [123.675, 116.28, 103.53]
  PIXEL_STD: [58.395, 57.12, 57.375]
  BACKBONE:
    NAME: build_vgg16_backbone
    FREEZE_AT: 2
  ANCHOR_GENERATOR:
    SIZES: [[128, 256, 512]]
    ASPECT_RATIOS: [[0.5, 1.0, 2.0]]
  PROPOSAL_GENERATOR:
    NAME: HybridRPN
  RPN:
    IN_FEATURES: [conv5]
    BATCH_SIZE_PER_IMAGE: 256
    PRE_NMS_TOPK_TRAIN: 12000
    POST_NMS_TOPK_TRAIN: 2000
    PRE_NMS_TOPK_TEST: 6000
    POST_NMS_TOPK_TEST: 300
  ROI_HEADS:
    NAME: HybridROIHeads
    IN_FEATURES: [conv5]
    BATCH_SIZE_PER_IMAGE: 128
    SCORE_THRESH_TEST: 0.02
    NMS_THRESH_TEST: 0.3
  ROI_BOX_HEAD:
    NAME: FastRCNNConvFCHead
    POOLER_RESOLUTION: 7
    NUM_FC: 2
    FC_DIM: 4096
    CLS_AGNOSTIC_BBOX_REG: false
INPUT:
  FORMAT: RGB
  MIN_SIZE_TRAIN: [600]
  MAX_SIZE_TRAIN: 1000
  MIN_SIZE_TEST: 600
  MAX_SIZE_TEST: 1000
SOLVER:
  IMS_PER_BATCH: 4
  BASE_LR: 0.004
  WEIGHT_DECAY: 0.0005
  LR_SCHEDULER_NAME: WarmupCosineLR
  WARMUP_ITERS: 200
  WARMUP_FACTOR: 0.01
  CHECKPOINT_PERIOD: 1000
  # VGG has no normalisation layers to keep early gradients in bounds.
  CLIP_GRADIENTS: {ENABLED: true, CLIP_TYPE: norm, CLIP_VALUE: 10.0}
DATALOADER:
  NUM_WORKERS: 4
BAOD:
  CACHE:
    ENABLED: false
  FINAL:
    TUNED: 0.0
  TRAIN:
    OPTIMIZER: SGD
    # About 18,000 for all 5,011 images of VOC2007: Faster R-CNN's usual 14 passes.
    ITERATIONS: 4000
    MIN_ITERATIONS: 2000
