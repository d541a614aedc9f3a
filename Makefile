PYTHON ?= python3
BIN := .venv/bin
SENATE := src/onebit/datasets/senate109.csv

.PHONY: demo test lint

demo: .venv/has-core
	mkdir -p build
	$(BIN)/onebit complete $(SENATE) -o build/senate-completed.csv
	$(BIN)/onebit evaluate $(SENATE)

test: .venv/has-test
	$(BIN)/pytest

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src

.venv/has-core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-%: .venv/has-core
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
