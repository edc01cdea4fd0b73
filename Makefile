# Every target builds the environment first if it has to. `make demo ENV=dir` keeps it elsewhere.
ENV ?= .conda
PYTHON ?= python3
BIN := $(abspath $(ENV))/bin

LABEL_STUDIO := $(abspath $(ENV))/label-studio/bin/label-studio

.PHONY: demo test test-label-studio label-studio gpu lint env

demo: env
	$(BIN)/python datasets/make_shapes.py datasets/shapes
	$(BIN)/python tools/train_baod.py --config-file configs/demo.yaml --resume

test: $(ENV)/.baod-dev
	$(BIN)/python -m pytest $(ARGS)

test-label-studio: $(ENV)/.baod-dev $(LABEL_STUDIO)
	BAOD_LABEL_STUDIO=$(LABEL_STUDIO) $(BIN)/python -m pytest tests/workflows/campaign/test_label_studio_server.py $(ARGS)

# A server for this machine alone, at http://127.0.0.1:8080.
label-studio: $(ENV)/.baod-dev $(LABEL_STUDIO)
	COLLECT_ANALYTICS=false SENTRY_DSN= FRONTEND_SENTRY_DSN= LATEST_VERSION_CHECK=false \
		$(LABEL_STUDIO) start --no-browser --internal-host 127.0.0.1 --port 8080

gpu: $(ENV)/.baod-dev
	PYTHON=$(BIN)/python tools/run_gpu_checks.sh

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
	$(BIN)/python -m pip list --format=freeze | grep -iE '^(numpy|opencv|pillow|torch)' > $(ENV)/from-conda.txt
	$(BIN)/python -m pip install --quiet --constraint $(ENV)/from-conda.txt --requirement requirements-dev.txt
	touch $@

# The server pins many packages, so it gets an environment of its own.
$(LABEL_STUDIO): | $(ENV)/.baod-env
	$(BIN)/python -m venv $(ENV)/label-studio
	$(ENV)/label-studio/bin/python -m pip install --quiet --no-compile 'label-studio>=1.20,<2'
