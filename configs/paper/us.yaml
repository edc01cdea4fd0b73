# US: boxes only, for the most uncertain images.
_BASE_: ../frozen_dinov2.yaml
OUTPUT_DIR: output/us
BAOD:
  STRATEGY:
    NAME: UncertaintySampling
    TAG_SHARE: 0.0
