# US hybrid: a fixed split; boxes for the most uncertain images, and tags for the least.
_BASE_: ../frozen_dinov2.yaml
OUTPUT_DIR: output/us_hybrid
BAOD:
  STRATEGY:
    NAME: UncertaintySampling
    TAG_SHARE: 0.2
