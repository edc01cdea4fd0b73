# What annotation tools offer: random images, on which people correct the last model's confident boxes.
_BASE_: random.yaml
OUTPUT_DIR: output/random_corrected
BAOD:
  STRATEGY:
    ACTIONS: [correct]
