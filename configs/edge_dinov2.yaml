# The default detector: dense proposals and an edge-finding head, over the cached features of a frozen DINOv2.
_BASE_: frozen_dinov2.yaml
MODEL:
  PROPOSAL_GENERATOR:
    NAME: DenseProposals
  RPN:
    PRE_NMS_TOPK_TRAIN: 200
    POST_NMS_TOPK_TRAIN: 60
    PRE_NMS_TOPK_TEST: 400
    POST_NMS_TOPK_TEST: 64
  ROI_HEADS:
    NAME: EdgeROIHeads
    BATCH_SIZE_PER_IMAGE: 32
    POSITIVE_FRACTION: 0.375
    NMS_THRESH_TEST: 0.45
  ROI_BOX_HEAD:
    POOLER_RESOLUTION: 9
    CONV_DIM: 48
    NUM_CONV: 1
    FC_DIM: 128
SOLVER:
  BASE_LR: 0.004
  WEIGHT_DECAY: 0.1
BAOD:
  HOOKS: [KernelHook, PixelStageHook, PresenceHook, PseudoLabelHook, HybridLossHook, BudgetAllocationHook]
  FEATURES:
    WINDOWS: 12
    SECOND_LOOK: 12
    BOX_PASSES: 2
    PIXEL_STAGE: true
    KERNEL_PATCHES: 2000
    DROPOUT: 0.2
    MAX_TILES: 4
    PRESENCE: true
    PRESENCE_IMAGES: 100
    PRESENCE_RECALL: 0.75
  TRAIN:
    OPTIMIZER: Muon
    STARTER: true
