# Every target builds the environment first if it has to. `make demo ENV=dir` keeps it elsewhere.
ENV ?= .conda
PYTHON ?= python3
BIN := $(abspath $(ENV))/bin

LABEL_STUDIO := $(abspath $(ENV))/label-studio/bin/label-studio
LABELIMG := $(abspath $(ENV))/labelimg/bin/labelImg
CONSUMERS := $(abspath $(ENV))/consumers
NPM := PATH="$$PATH:$(abspath $(ENV))/node/bin" npm

# No test may reach your own annotation server.
unexport CVAT_URL LABEL_STUDIO_URL

.PHONY: demo test test-label-studio test-tools test-page browser label-studio labelimg gpu lint env

demo: env
	$(BIN)/python datasets/make_shapes.py datasets/hard_shapes --hard
	$(BIN)/python -m baod_d2 study --config-file configs/studies/demo.yaml

test: $(ENV)/.baod-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

test-label-studio: $(ENV)/.baod-dev $(LABEL_STUDIO)
	BAOD_LABEL_STUDIO=$(LABEL_STUDIO) $(BIN)/python -m pytest tests/campaign/test_label_studio_server.py $(ARGS)

test-tools: $(CONSUMERS)/.installed $(LABELIMG) browser
	BAOD_LABELIMG=$(LABELIMG) BAOD_CONSUMERS=1 $(CONSUMERS)/bin/python -m pytest \
		tests/tools tests/formats/test_label_studio_exports.py tests/page/test_from_photos.py $(ARGS)

# The whole campaign is collected first, and the other tests run beside it.
test-page: browser
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest tests/page --numprocesses 2 --dist worksteal $(ARGS)

labelimg: $(LABELIMG)
	@echo "LabelImg is installed as $(LABELIMG)"

# A server for this machine alone, at http://127.0.0.1:8080.
label-studio: $(ENV)/.baod-dev $(LABEL_STUDIO)
	COLLECT_ANALYTICS=false SENTRY_DSN= FRONTEND_SENTRY_DSN= LATEST_VERSION_CHECK=false \
		$(LABEL_STUDIO) start --no-browser --internal-host 127.0.0.1 --port 8080

gpu: $(ENV)/.baod-dev
	PYTHON=$(BIN)/python tools/run_gpu_checks.sh

lint: $(ENV)/.baod-dev node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=. $(BIN)/lint-imports
	$(NPM) run --silent lint

env: $(ENV)/.baod-env

$(ENV)/.baod-env: environment.yml setup.py
	$(PYTHON) tools/make_env.py $(ENV)
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	$(BIN)/python -m pip list --format=freeze | grep -iE '^(numpy|opencv|pillow==|torch)' > $(ENV)/from-conda.txt
	$(BIN)/python -m pip install --quiet --constraint $(ENV)/from-conda.txt 'pillow-heif>=1' 'onnx>=1.16' 'onnxruntime>=1.18' 'timm>=1.0.16'
	touch $@

$(ENV)/.baod-dev: $(ENV)/.baod-env requirements-dev.txt
	$(BIN)/python -m pip install --quiet --constraint $(ENV)/from-conda.txt --requirement requirements-dev.txt
	touch $@

# Only the page's checks need Node.
node_modules/.installed: package.json
	command -v npm || $(PYTHON) tools/make_env.py $(ENV)/node 'nodejs >=20'
	$(NPM) install --silent --no-audit --no-fund
	touch $@

# Debian's Chromium where it can be installed without asking, or else Playwright's.
browser: $(ENV)/.baod-dev
	test -n "$$BAOD_BROWSER" || command -v chromium-headless-shell || command -v chromium \
		|| { grep -sqx ID=debian /etc/os-release && test "$$(id -u)" = 0 \
			&& apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium-headless-shell fonts-liberation; } \
		|| $(BIN)/python -m playwright install chromium

# The server pins many packages, so it gets an environment of its own.
$(LABEL_STUDIO): | $(ENV)/.baod-env
	$(BIN)/python -m venv $(ENV)/label-studio
	$(ENV)/label-studio/bin/python -m pip install --quiet --no-compile 'label-studio>=1.20,<2'

# LabelImg's release crashes on Python 3.10 and later.
$(LABELIMG): | $(ENV)/.baod-env
	$(PYTHON) tools/make_env.py $(ENV)/labelimg 'python 3.9.*' pip
	$(ENV)/labelimg/bin/python -m pip install --quiet --no-compile labelImg==1.8.6

# Programs that read BAOD's exports, and Label Studio's converter, on top of BAOD's environment.
# Ultralytics is under the AGPL, so only tests use it.
$(CONSUMERS)/.installed: $(ENV)/.baod-dev Makefile
	$(BIN)/python -m venv --system-site-packages $(CONSUMERS)
	$(CONSUMERS)/bin/python -m pip install --quiet --no-compile --constraint $(ENV)/from-conda.txt \
		'datumaro>=1.13,<1.14' 'label-studio-sdk>=2,<3' 'ultralytics>=8.3,<9'
	touch $@
