# RS hybrid: a fixed split between boxes and tags, both for random images.
_BASE_: ../frozen_dinov2.yaml
OUTPUT_DIR: output/rs_hybrid
BAOD:
  STRATEGY:
    NAME: RandomSampling
    TAG_SHARE: 0.2
