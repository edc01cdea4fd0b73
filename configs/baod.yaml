# The recommended recipe, for any data set, on a CPU or a GPU. docs/recipe.md explains it.
_BASE_: edge_dinov2.yaml
OUTPUT_DIR: output/baod
BAOD:
  COST:
    LIST: by_object
  STRATEGY:
    NAME: MixedSampling
    COVER_FIRST: true
    SPREAD_OVER_SCENES: true
  CAMPAIGN:
    EVALUATION_SHARE: 0.0
    RANDOM_SHARE: 0.25
    QUICK_LEARNER: true
  MINING:
    NAME: EveryTag
  TRAIN:
    UNANSWERED: 1500
    BURN_IN: 0.5
    BOXED_SHARE: 0.75
  TEACHER:
    MOMENTUM: 0.98
