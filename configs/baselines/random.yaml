# What people do without BAOD: box random images, and train the default detector on them.
_BASE_: ../edge_dinov2.yaml
OUTPUT_DIR: output/random
BAOD:
  COST:
    LIST: by_object
  STRATEGY:
    NAME: RandomSampling
    TAG_SHARE: 0.0
