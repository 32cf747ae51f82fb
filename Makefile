PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1
export BENTOML_DO_NOT_TRACK := True

# A strict editable install, which mypy needs, links each file. So it is made again whenever the
# list of files changes, and that list's checksum is part of the stamp's name.
FILES := $(shell find core train export serve cli -type f ! -name '*.pyc' | sort | cksum | cut -d' ' -f1)
INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt \
	--config-settings editable_mode=strict --editable

.PHONY: demo test env

demo: .venv/all-$(FILES)
	$(BIN)/demur demo

test: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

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
