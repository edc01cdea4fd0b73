# OPT-LAL: Eq. 1 divides the budget, with the learned gain as the value.
_BASE_: ../frozen_dinov2.yaml
OUTPUT_DIR: output/opt_lal
BAOD:
  STRATEGY:
    NAME: LearnedGain
    TAG_SHARE: null
