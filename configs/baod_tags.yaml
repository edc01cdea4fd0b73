# A recipe of boxes and tags in fixed shares, at the paper's prices. docs/recipe.md explains it.
_BASE_: edge_dinov2.yaml
OUTPUT_DIR: output/baod_tags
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
