# The recipe against its baselines. Give DATASETS.TRAIN and DATASETS.TEST.
OUTPUT_DIR: output/default
BAOD:
  BUDGETS: [4, 10]
  TRAIN:
    # The starter weights have learnt from boxes of VOC2007, which no run here has paid for.
    STARTER: false
STUDY:
  METHODS: [baod]
  RATIOS: [by_object]
  SEEDS: [0, 1, 2]
  BASELINE: random
  SUBJECT: baod
  MORE:
    # Random boxing needs no earlier round.
    - {METHODS: [random], BAOD.BUDGETS: [10]}
    - {METHODS: [random_corrected]}
