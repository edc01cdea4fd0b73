# `make env` builds this, and adds the CPU or the CUDA build of Detectron2 to suit the machine.
name: baod
channels:
  - conda-forge
dependencies:
  - python >=3.11,<3.13
  - detectron2 >=0.6
  - pulp >=3.3,<5
  - highspy >=1.8
  - pycocotools >=2.0.7
  - py-opencv >=4.8
  - av >=17
  - tifffile >=2024.8.30
  - imagecodecs >=2024.6.1
  - transformers >=4.56,<6
  - scikit-learn >=1.4
  - scipy >=1.11
  - pillow >=10
  - matplotlib-base >=3.8
  - jinja2 >=3.1
  - rich >=13
  - defusedxml >=0.7
  - filelock >=3.12
  - psutil >=5.9
  - fastapi-core >=0.115
  - uvicorn >=0.30
  - pip
  - setuptools >=68
