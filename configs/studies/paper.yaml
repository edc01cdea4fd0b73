# Every method of the paper, on frozen_dinov2.yaml. Give DATASETS.TRAIN and DATASETS.TEST.
OUTPUT_DIR: output/paper
BAOD:
  BUDGETS: [10, 20, 30]
STUDY:
  METHODS: [rs, us, rs_hybrid, opt_us]
  RATIOS: [high]
  SEEDS: [0, 1, 2]
  MORE:
    - {METHODS: [sus, lal, us_hybrid, opt_lal, rl], SEEDS: [0]}
    - {METHODS: [rs], SEEDS: [0], BAOD.BUDGETS: [10, 20, 30, 50]}
    - {METHODS: [rs], SEEDS: [0], NAME: full, BAOD.BUDGETS: [100]}
    - {METHODS: [rs_hybrid, opt_us], SEEDS: [0], RATIOS: [medium, low]}
    - {METHODS: [us_hybrid], SEEDS: [0], RATIOS: [low]}
    # How far longer training takes the fully boxed pool. The lengths are fixed, so the test set chooses nothing.
    - {METHODS: [rs], SEEDS: [0], NAME: full_5000_steps, BAOD.BUDGETS: [100], SOLVER.MAX_ITER: 5000}
    - {METHODS: [rs], SEEDS: [0], NAME: full_10000_steps, BAOD.BUDGETS: [100], SOLVER.MAX_ITER: 10000}
    - {METHODS: [rs], SEEDS: [0], NAME: full_20000_steps, BAOD.BUDGETS: [100], SOLVER.MAX_ITER: 20000}
    - {METHODS: [rs], SEEDS: [0], NAME: full_40000_steps, BAOD.BUDGETS: [100], SOLVER.MAX_ITER: 40000}
