# The recipe of boxes and tags against its rivals, and what each of its parts adds. Give DATASETS.TRAIN and DATASETS.TEST.
OUTPUT_DIR: output/recipe
BAOD:
  BUDGETS: [5, 10, 20]
  TRAIN:
    # The starter weights have learnt from boxes of VOC2007, which no run here has paid for.
    STARTER: false
STUDY:
  METHODS: [baod_tags, random]
  RATIOS: [high]
  SEEDS: [0, 1, 2]
  BASELINE: random
  SUBJECT: baod_tags
  MORE:
    # Tagging everything takes 4.6%, so at 5% it would leave almost no boxes.
    - METHODS: [baod_tags]
      NAME: tag_all
      BAOD.BUDGETS: [10, 20]
      BAOD.STRATEGY: {NAME: RandomSampling, COVER_FIRST: false, FIRST_TAG_SHARE: 1.0, TAG_SHARE: 1.0}
    # These prices make an average VOC2007 image cost the usual 34.5 s.
    - {METHODS: [baod_tags], RATIOS: [], BAOD.COST: {BASE: 3.1, EACH_BOX: 10.0}}
    - {METHODS: [random], BAOD.BUDGETS: [10, 20], RATIOS: [], BAOD.COST: {BASE: 3.1, EACH_BOX: 10.0}}
    # From random to baod_tags, a part at a time. Without a model to choose them, the 10% are bought in one order, with the
    # share of tags that baod_tags has reached by then.
    - METHODS: [baod_tags]
      NAME: plus_tags
      BAOD.BUDGETS: [10]
      BAOD.STRATEGY: {COVER_FIRST: false, FIRST_TAG_SHARE: 0.25}
      BAOD.TRAIN: {BOXED_SHARE: 1.0, BURN_IN: 0.0}
    - METHODS: [baod_tags]
      NAME: plus_mining
      BAOD.BUDGETS: [10]
      BAOD.STRATEGY: {COVER_FIRST: false, FIRST_TAG_SHARE: 0.25}
    - {METHODS: [baod_tags], NAME: plus_cover, BAOD.BUDGETS: [10], BAOD.STRATEGY.FIRST_TAG_SHARE: 0.25}
