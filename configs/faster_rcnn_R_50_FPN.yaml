# Detectron2's standard detector, fine-tuned whole, with the recipe less its presence classifier. Meant for GPUs.
VERSION: 2
OUTPUT_DIR: output/faster_rcnn_R_50_FPN
MODEL:
  META_ARCHITECTURE: HybridRCNN
  # ImageNet weights in torchvision's layout. Detectron2's own need its defaults for the pixel statistics,
  # STRIDE_IN_1X1 and INPUT.FORMAT: see docs/configuration.md.
  WEIGHTS: hf://timm/resnet50.a1_in1k
  PIXEL_MEAN: [123.675, 116.28, 103.53]
  PIXEL_STD: [58.395, 57.12, 57.375]
  BACKBONE:
    NAME: build_resnet_fpn_backbone
  RESNETS:
    DEPTH: 50
    STRIDE_IN_1X1: false
    OUT_FEATURES: [res2, res3, res4, res5]
  FPN:
    IN_FEATURES: [res2, res3, res4, res5]
    # These weights give activations large enough to throw an unnormalised pyramid off in its first steps.
    NORM: GN
  ANCHOR_GENERATOR:
    SIZES: [[32], [64], [128], [256], [512]]
  PROPOSAL_GENERATOR:
    NAME: HybridRPN
  RPN:
    IN_FEATURES: [p2, p3, p4, p5, p6]
    PRE_NMS_TOPK_TRAIN: 2000
    POST_NMS_TOPK_TRAIN: 1000
    PRE_NMS_TOPK_TEST: 1000
    POST_NMS_TOPK_TEST: 1000
  ROI_HEADS:
    NAME: HybridROIHeads
    IN_FEATURES: [p2, p3, p4, p5]
  ROI_BOX_HEAD:
    NAME: FastRCNNConvFCHead
    NUM_FC: 2
    POOLER_RESOLUTION: 7
INPUT:
  FORMAT: RGB
  MIN_SIZE_TRAIN: [480, 512, 544, 576, 608, 640]
  MAX_SIZE_TRAIN: 1000
  MIN_SIZE_TEST: 600
  MAX_SIZE_TEST: 1000
SOLVER:
  IMS_PER_BATCH: 8
  BASE_LR: 0.0001
  WEIGHT_DECAY: 0.05
  LR_SCHEDULER_NAME: WarmupCosineLR
  WARMUP_ITERS: 200
  CHECKPOINT_PERIOD: 500
BAOD:
  STRATEGY:
    NAME: BalancedSampling
    COVER_FIRST: true
    FIRST_TAG_SHARE: 0.4
    TAG_SHARE: 0.1
    SPREAD_OVER_SCENES: true
  MINING:
    NAME: EveryTag
  TEACHER:
    MOMENTUM: 0.98
  TRAIN:
    BURN_IN: 0.5
    BOXED_SHARE: 0.75
    ITERATIONS: 2000
    MIN_ITERATIONS: 1000
