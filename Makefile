# The first Python on the PATH that is new enough. Name another with `make PYTHON=...`.
PYTHON ?= $(shell for python in python3 python python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)
BIN := .venv/bin

.PHONY: demo quick test accelerator lint format wheel install

demo: install
	$(BIN)/python -m jaxcap.train --config quickstart

quick: install
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile --quiet -m "not slow"

test: lint
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

# With the Python on the PATH, whose JAX is built for the device.
accelerator:
	$(PYTHON) experiments/accelerator.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

wheel: install
	$(BIN)/python -m hatchling build

install: .venv/installed

$(BIN)/pip:
	$(if $(PYTHON),,$(error jaxcap needs Python 3.11 or later, and none is on the PATH))
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@
