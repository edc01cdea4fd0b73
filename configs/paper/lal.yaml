# LAL: boxes only, for the images whose learned gain is greatest.
_BASE_: ../frozen_dinov2.yaml
OUTPUT_DIR: output/lal
BAOD:
  STRATEGY:
    NAME: LearnedGain
    TAG_SHARE: 0.0
