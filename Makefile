PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Pinned versions come from the lock file; what gets installed comes from pyproject.toml.
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock
# One process a core, so each gets one thread.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile
EXTRAS := app,torch,pretrained,postgres,spark,dask,dev
# A short way through each dependency, run at the oldest versions that pyproject.toml allows.
FLOOR_TESTS := tests/tables/test_read.py tests/tables/test_write.py tests/statistics/test_command.py \
	tests/training/test_opacus.py tests/training/test_embed.py tests/dossier/test_stored_format.py \
	tests/app/test_server.py
# Where `make app` keeps tables, plans and dossiers.
FOLDER ?= workspace

.PHONY: install app demo test test-slow test-floors lint bench lock

install: $(VENV)/.base

app: $(VENV)/.app
	$(BIN)/leakspan app "$(FOLDER)"

demo: $(VENV)/.base
	$(BIN)/leakspan demo --out demo-dossier --force

test: $(VENV)/.all
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.all
	$(PYTEST) -m slow

test-floors: $(VENV)/.all
	$(BIN)/python .ci/floors.py $(VENV)-floors
	OMP_NUM_THREADS=1 $(VENV)-floors/bin/python -m pytest -m "not slow" $(FLOOR_TESTS)

lint: $(VENV)/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.all
	$(BIN)/python -m benchmarks

lock: $(VENV)/.all
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.app: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --editable '.[app]'
	touch $@ $(VENV)/.base

$(VENV)/.all: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --editable '.[$(EXTRAS)]'
	touch $@ $(VENV)/.base $(VENV)/.app
