# Every target sets up what it needs in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint test-install test-models perf

demo: $(VENV)/.core
	$(BIN)/snellen demo

test: $(VENV)/.test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -q

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-install: $(VENV)/.dev
	$(BIN)/python tests/follow_readme.py

test-models: $(VENV)/.test $(VENV)/.vlm $(VENV)/.torch
	$(BIN)/pip install --quiet 'transformers[serving]' lightning
	$(BIN)/pytest -m models

perf: $(VENV)/.test $(VENV)/.peers
	$(BIN)/python perf/run_all.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

# .venv/.NAME records that the extra NAME is installed.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
