# The recipe against its baselines, and under other prices. Give DATASETS.TRAIN and DATASETS.TEST.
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
    - {METHODS: [random_self_trained], SEEDS: [0], BAOD.BUDGETS: [10]}
    - {METHODS: [random], SEEDS: [0], BAOD.BUDGETS: [10, 20]}
    - {METHODS: [baod], SEEDS: [0], RATIOS: [dear_tags, fast_boxes]}
    - {METHODS: [baod], NAME: box_only, SEEDS: [0], RATIOS: [dear_tags, fast_boxes], BAOD.STRATEGY.ACTIONS: [box]}
    - {METHODS: [baod], NAME: lenient, SEEDS: [0], BAOD.ANNOTATOR.ACCEPTED_IOU: 0.5}
