PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1
export BENTOML_DO_NOT_TRACK := True

INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo check test env lint

demo: .venv/all
	$(BIN)/demur demo

# A first pass, of the tests that train little and start no server.
QUICK := $(addprefix tests/,test_layout.py test_public_names.py test_old_files.py \
	runtime/test_predict.py tables/test_reading.py train/test_kinds.py train/test_losses.py)
PYTEST = OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

check: lint
	$(PYTEST) $(QUICK)

test: lint
	$(BIN)/mypy
	$(PYTEST)

lint: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

env: .venv/dev $(if $(shell command -v npm),examples/node_modules)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/all .venv/dev: .venv/%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[$*]'
	@touch $@

# Without --ignore-scripts, onnxruntime-node downloads CUDA.
examples/node_modules: examples/package-lock.json
	cd examples && npm ci --ignore-scripts --no-audit --no-fund
	@touch $@
