# Every target builds the environment first if it has to. `make demo ENV=dir` keeps it elsewhere.
ENV ?= .conda
PYTHON ?= python3
BIN := $(abspath $(ENV))/bin

.PHONY: demo test lint env

demo: env
	$(BIN)/python datasets/make_shapes.py datasets/shapes
	$(BIN)/python tools/train_baod.py --config-file configs/demo.yaml --resume

test: $(ENV)/.baod-dev
	$(BIN)/python -m pytest $(ARGS)

lint: $(ENV)/.baod-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=. $(BIN)/lint-imports

env: $(ENV)/.baod-env

$(ENV)/.baod-env: environment.yml setup.py
	$(PYTHON) tools/make_env.py $(ENV)
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

$(ENV)/.baod-dev: $(ENV)/.baod-env requirements-dev.txt
	$(BIN)/python -m pip install --quiet --requirement requirements-dev.txt
	touch $@
