PYTHON ?= python3
BIN := .venv/bin
SENATE := src/onebit/datasets/senate109.csv

.PHONY: demo test lint docs test-versions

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
	$(BIN)/lint-imports

docs: .venv/has-docs
	$(BIN)/mkdocs build --strict --quiet

# The oldest Python with the lowest dependencies that pyproject.toml allows, then each with the newest.
test-versions: .venv/has-core
	$(BIN)/pip install --quiet uv
	set -e; for each in "3.11 lowest-direct" "3.11 highest" "3.13 highest"; do \
		set -- $$each; folder=build/python-$$1-$$2; \
		$(BIN)/uv venv --quiet --clear --python $$1 $$folder; \
		$(BIN)/uv pip install --quiet --python $$folder --resolution $$2 --editable ".[test]"; \
		$$folder/bin/pytest --quiet; \
	done

.venv/has-core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-%: .venv/has-core
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
