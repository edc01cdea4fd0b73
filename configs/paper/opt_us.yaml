# OPT-US: Eq. 1 divides the budget, with uncertainty as the value.
_BASE_: ../frozen_dinov2.yaml
OUTPUT_DIR: output/opt_us
BAOD:
  STRATEGY:
    NAME: UncertaintySampling
    TAG_SHARE: null
