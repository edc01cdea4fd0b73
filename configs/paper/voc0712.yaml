# The paper's protocol on VOC2007 and VOC2012 as one pool: `python datasets/prepare_voc.py 2007 2012`.
_BASE_: voc2007.yaml
OUTPUT_DIR: output/voc0712
DATASETS:
  TRAIN: [datasets/VOC2007/ImageSets/Main/trainval.txt, datasets/VOC2012/ImageSets/Main/trainval.txt]
BAOD:
  BUDGETS: [10, 20, 30, 40, 50, 60, 70, 80, 90, 100]
  COST:
    RATIO: medium
