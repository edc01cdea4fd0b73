# `make demo`: the recipe beside random boxing, in a few minutes on two cores. datasets/make_shapes.py makes the data.
OUTPUT_DIR: output/demo_study
DATASETS:
  TRAIN: [datasets/hard_shapes/ImageSets/Main/train.txt]
  TEST: [datasets/hard_shapes/ImageSets/Main/test.txt]
SOLVER:
  MAX_ITER: 120
BAOD:
  BUDGETS: [5, 10]
  FEATURES:
    PATCHES: 192
    MAX_TILES: 1
    WINDOWS: 1
    SECOND_LOOK: 0
STUDY:
  METHODS: [baod, random]
  RATIOS: [by_object]
  BASELINE: random
