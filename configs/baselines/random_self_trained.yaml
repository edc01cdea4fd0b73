# Random boxing that also learns from the images without an answer.
_BASE_: random.yaml
OUTPUT_DIR: output/random_self_trained
BAOD:
  MINING:
    NAME: EveryTag
  TRAIN:
    UNANSWERED: 1500
    BURN_IN: 0.5
    BOXED_SHARE: 0.75
  TEACHER:
    MOMENTUM: 0.98
