# RS: boxes only, for random images.
_BASE_: ../frozen_dinov2.yaml
OUTPUT_DIR: output/rs
BAOD:
  STRATEGY:
    NAME: RandomSampling
    TAG_SHARE: 0.0
