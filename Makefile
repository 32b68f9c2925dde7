PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint benchmark wheels

demo: $(VENV)/.product
	$(BIN)/sceneseg demo

test: $(VENV)/.development
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.development
	$(BIN)/python -m benchmarks

wheels: $(VENV)/.development
	$(BIN)/python scripts/check_wheels.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint requirements-dev.txt --editable .
	touch $@

$(VENV)/.development: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/pip install --quiet --requirement requirements-dev.txt --editable .
	touch $@
