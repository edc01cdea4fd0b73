# The recommended recipe, for any data set, on a CPU or a GPU. docs/recipe.md explains it.
_BASE_: edge_dinov2.yaml
OUTPUT_DIR: output/baod
BAOD:
  COST:
    LIST: by_object
  STRATEGY:
    NAME: MixedSampling
    ACTIONS: [box, correct]
    FIT_WORTH: true
    COVER_FIRST: true
    SPREAD_OVER_SCENES: true
  CAMPAIGN:
    EVALUATION_SHARE: 0.0
    RANDOM_SHARE: 0.25
    QUICK_LEARNER: true
  # These learn from tags and other cheap answers, where a campaign has any.
  MINING:
    NAME: EveryTag
  TRAIN:
    BURN_IN: 0.5
    BOXED_SHARE: 0.75
  TEACHER:
    MOMENTUM: 0.98
