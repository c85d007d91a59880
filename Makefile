# Each target sets up all that it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs examples

demo: .venv/installed
	$(BIN)/fairpick demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/mkdocs build --strict

# Runs the examples in the manual, and writes their output into its pages.
examples: .venv/installed-dev
	UPDATE_EXAMPLES=1 OMP_NUM_THREADS=1 $(BIN)/pytest -q tests/test_docs.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
