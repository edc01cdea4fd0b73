# Whether the recipe's margin survives four times the training. Give DATASETS.TRAIN and DATASETS.TEST.
OUTPUT_DIR: output/recipe_long
BAOD:
  BUDGETS: [5, 10, 20]
  TRAIN: {ITERATIONS: 3200, STARTER: false}
STUDY:
  METHODS: [baod, random]
  BASELINE: random
  SEEDS: [0]
