# The detector of the paper's methods: Detectron2's RPN and RoI heads over the cached features of a frozen DINOv2.
VERSION: 2
MODEL:
  META_ARCHITECTURE: HybridRCNN
  PIXEL_MEAN: [123.675, 116.28, 103.53]
  PIXEL_STD: [58.395, 57.12, 57.375]
  BACKBONE:
    NAME: build_frozen_backbone
  ANCHOR_GENERATOR:
    SIZES: [[32, 64, 128, 256]]
    ASPECT_RATIOS: [[0.5, 1.0, 2.0]]
  PROPOSAL_GENERATOR:
    NAME: HybridRPN
  RPN:
    IN_FEATURES: [patches]
    BATCH_SIZE_PER_IMAGE: 128
    PRE_NMS_TOPK_TRAIN: 500
    POST_NMS_TOPK_TRAIN: 200
    PRE_NMS_TOPK_TEST: 500
    POST_NMS_TOPK_TEST: 100
  ROI_HEADS:
    NAME: HybridROIHeads
    IN_FEATURES: [patches]
    BATCH_SIZE_PER_IMAGE: 48
    SCORE_THRESH_TEST: 0.02
    NMS_THRESH_TEST: 0.4
  ROI_BOX_HEAD:
    NAME: FastRCNNConvFCHead
    POOLER_RESOLUTION: 5
    NUM_FC: 2
    FC_DIM: 384
    CLS_AGNOSTIC_BBOX_REG: true
INPUT:
  FORMAT: RGB
  # These apply only where the model is given pixels, as by DefaultPredictor. They match 540 patches at 4:3.
  MIN_SIZE_TRAIN: [256, 288, 320, 352, 384]
  MAX_SIZE_TRAIN: 640
  MIN_SIZE_TEST: 320
  MAX_SIZE_TEST: 640
SOLVER:
  IMS_PER_BATCH: 4
  BASE_LR: 0.001
  WEIGHT_DECAY: 0.05
  LR_SCHEDULER_NAME: WarmupCosineLR
  WARMUP_ITERS: 40
  WARMUP_FACTOR: 0.05
  CHECKPOINT_PERIOD: 200
DATALOADER:
  # Cached features leave the mapper almost nothing to do.
  NUM_WORKERS: 0
BAOD:
  CACHE:
    ENABLED: true
  FINAL:
    # What tuning the encoder adds has not been measured, so a GPU does not do it unasked.
    TUNED: 0.0
