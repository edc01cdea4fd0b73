# The recommended recipe, for any data set, on a CPU or a GPU.
_BASE_: paper/opt_us.yaml
OUTPUT_DIR: output/baod
BAOD:
  STRATEGY:
    SPREAD_OVER_SCENES: true
