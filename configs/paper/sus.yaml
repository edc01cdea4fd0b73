# SUS: boxes only, for the least uncertain images.
_BASE_: ../frozen_dinov2.yaml
OUTPUT_DIR: output/sus
BAOD:
  STRATEGY:
    NAME: CertaintySampling
    TAG_SHARE: 0.0
