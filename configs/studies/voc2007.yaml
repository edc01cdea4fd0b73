# The paper's Table 1 with its own detector and data. Each of the 27 cells trains a VGG-16 nine times.
_BASE_: ../paper/voc2007.yaml
OUTPUT_DIR: output/voc2007_study
STUDY:
  METHODS: [rs, us, sus, lal, rs_hybrid, us_hybrid, opt_us, opt_lal, rl]
  SEEDS: [0, 1, 2]
