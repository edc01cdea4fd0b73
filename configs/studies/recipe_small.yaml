# Whether the recipe holds up on a few hundred images, where seeds differ more. Give DATASETS.TRAIN and DATASETS.TEST.
OUTPUT_DIR: output/recipe_small
BAOD:
  BUDGETS: [10, 20]
STUDY:
  METHODS: [baod]
  RATIOS: [by_object]
  SEEDS: [0, 1, 2, 3, 4]
  BASELINE: random
  SUBJECT: baod
  MORE:
    # Random choice needs no earlier round.
    - {METHODS: [random], BAOD.BUDGETS: [20]}
