PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST := $(VENV)/oldest
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test test-oldest lint bench docs

demo: $(VENV)/.product
	$(BIN)/settlewatch demo $(ARGS)

test: $(VENV)/.tools
	$(BIN)/python -m tests.warm_up
	$(BIN)/pytest -n auto --maxprocesses 4 $(ARGS)

# The dependencies at their lower bounds, under the tests that use most of their names.
test-oldest:
	$(PYTHON) -m venv $(OLDEST)
	sed -nE 's/^ *"([a-z0-9-]+)(\[.*\])?>=([0-9.]+).*/\1==\3/p' pyproject.toml > $(OLDEST)/bounds.txt
	$(OLDEST)/bin/pip install --quiet --disable-pip-version-check --no-compile \
		-c $(OLDEST)/bounds.txt -e . pytest
	$(OLDEST)/bin/pytest -q tests/deploy/test_dependencies.py tests/service/test_lateness.py

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.tools
	$(BIN)/python -m benchmarks $(ARGS)

docs: $(VENV)/.tools
	$(BIN)/python docs/generate.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	touch $@

$(VENV)/.tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e ".[dev]"
	touch $@ $(VENV)/.product
