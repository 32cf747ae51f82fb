PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1
export BENTOML_DO_NOT_TRACK := True

# A strict editable install, which mypy needs, links each file. So it is made again whenever the
# list of files changes, and that list's checksum is part of the stamp's name.
FILES := $(shell find core train export serve review estimator cli -type f ! -name '*.pyc' | sort | cksum | cut -d' ' -f1)
INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt \
	--config-settings editable_mode=strict --editable

.PHONY: demo check test env lint

demo: .venv/all-$(FILES)
	$(BIN)/demur demo

# A first pass, of the tests that train little and start no server.
QUICK := $(addprefix tests/,test_layout.py test_public_names.py test_old_files.py \
	core/test_predict.py core/test_reading.py train/test_kinds.py train/test_losses.py)
PYTEST = OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

check: lint
	$(PYTEST) $(QUICK)

test: lint
	$(BIN)/mypy
	$(PYTEST)

lint: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

env: .venv/dev-$(FILES) $(if $(shell command -v npm),examples/node_modules)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/all-$(FILES) .venv/dev-$(FILES): .venv/%-$(FILES): pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[$*]'
	@rm -f .venv/$*-* && touch $@

# Without --ignore-scripts, onnxruntime-node downloads CUDA.
examples/node_modules: examples/package-lock.json
	cd examples && npm ci --ignore-scripts --no-audit --no-fund
	@touch $@
