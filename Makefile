PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
PINS = pyproject.toml constraints.txt

.PHONY: demo test lint clean

# Train and predict on a small synthetic corpus, and print the ablation table.
demo: $(VENV)/.base
	$(BIN)/python scripts/demo.py demo

# Needs a C++ compiler, for the LIBLINEAR baselines.
test: lint
	$(BIN)/pytest

lint: $(VENV)/.full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf $(VENV) demo build *.egg-info

$(VENV)/.base: $(PINS)
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "mlf needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	touch $@

$(VENV)/.full: $(VENV)/.base
	$(INSTALL) -e '.[baselines,cluster,dev]'
	touch $@
