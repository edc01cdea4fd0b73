# Every action on sale, against boxes alone and under other prices, on the plain detector. Give DATASETS.TRAIN and DATASETS.TEST.
OUTPUT_DIR: output/all_actions
BAOD:
  BUDGETS: [4, 10]
  FEATURES: {SECOND_LOOK: 0, WINDOWS: 0, KERNEL_PATCHES: 0, BOX_PASSES: 1, PIXEL_STAGE: false, PRESENCE_IMAGES: 0}
  TRAIN: {STARTER: false}
STUDY:
  METHODS: [random]
  RATIOS: [by_object]
  SEEDS: [0, 1, 2]
  BASELINE: random
  MORE:
    - {METHODS: [random_corrected]}
    - {METHODS: [random_self_trained], SEEDS: [0], BAOD.BUDGETS: [10]}
    - {METHODS: [baod], BAOD.STRATEGY.ACTIONS: [], BAOD.TRAIN.UNANSWERED: 1500}
    - {METHODS: [baod], SEEDS: [0], RATIOS: [dear_tags, fast_boxes], BAOD.STRATEGY.ACTIONS: [], BAOD.TRAIN.UNANSWERED: 1500}
    - {METHODS: [baod], NAME: box_only, SEEDS: [0], RATIOS: [dear_tags, fast_boxes], BAOD.STRATEGY.ACTIONS: [box], BAOD.TRAIN.UNANSWERED: 1500}
