# One short simulation of the recipe, on the easy images of `python datasets/make_shapes.py datasets/shapes`.
_BASE_: baod.yaml
OUTPUT_DIR: output/demo
DATASETS:
  TRAIN: [datasets/shapes/ImageSets/Main/train.txt]
  TEST: [datasets/shapes/ImageSets/Main/test.txt]
SOLVER:
  MAX_ITER: 150
BAOD:
  BUDGETS: [4, 10, 20]
  FEATURES:
    PATCHES: 192
