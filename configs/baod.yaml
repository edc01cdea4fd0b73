# The recommended recipe, for any data set, on a CPU or a GPU. docs/recipe.md explains it.
_BASE_: edge_dinov2.yaml
OUTPUT_DIR: output/baod
BAOD:
  STRATEGY:
    NAME: BalancedSampling
    COVER_FIRST: true
    FIRST_TAG_SHARE: 0.4
    TAG_SHARE: 0.1
    SPREAD_OVER_SCENES: true
  MINING:
    NAME: EveryTag
  TRAIN:
    BURN_IN: 0.5
    BOXED_SHARE: 0.75
  TEACHER:
    MOMENTUM: 0.98
