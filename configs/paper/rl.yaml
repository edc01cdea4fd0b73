# RL: a learned policy splits each order. The paper does not give its design; this one is BAOD's.
_BASE_: ../frozen_dinov2.yaml
OUTPUT_DIR: output/rl
BAOD:
  STRATEGY:
    NAME: LearnedSplit
    TAG_SHARE: null
