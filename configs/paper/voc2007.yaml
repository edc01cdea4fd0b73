# The paper's protocol on VOC2007, which `python datasets/prepare_voc.py 2007` fetches. The method is OPT-US.
_BASE_: ../faster_rcnn_vgg16.yaml
OUTPUT_DIR: output/voc2007
DATASETS:
  TRAIN: [datasets/VOC2007/ImageSets/Main/trainval.txt]
  TEST: [datasets/VOC2007/ImageSets/Main/test.txt]
BAOD:
  BUDGETS: [10, 15, 20, 25, 30, 35, 40, 45, 50]
