# The recipe against random boxing, both on the default detector. Give DATASETS.TRAIN and DATASETS.TEST.
OUTPUT_DIR: output/default
BAOD:
  BUDGETS: [5, 10]
STUDY:
  METHODS: [baod]
  SEEDS: [0, 1, 2]
  BASELINE: random
  SUBJECT: baod
  MORE:
    # Random choice needs no earlier round.
    - {METHODS: [random], BAOD.BUDGETS: [10]}
