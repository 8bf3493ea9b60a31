PYTHON ?= python3
BIN := .venv/bin
# Compiling every module of every dependency takes minutes, so Python compiles and keeps only those that it imports.
INSTALL := install -q --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo lint check test test-release test-older

demo: .venv/.installed
	$(BIN)/nmt train demo
	$(BIN)/nmt translate runs/demo -i configs/demo.txt | paste configs/demo.txt -

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

check: lint
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not slow and not release"

test: lint
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not release"

test-release: .venv/.installed-dev
	$(BIN)/pytest -q -n 2 --dist worksteal -m release

test-older: .venv-older/.installed
	.venv-older/bin/pytest -q -n 2 --dist worksteal

.venv-older/.installed: setup.cfg constraints-older.txt
	$(PYTHON) -m venv .venv-older
	.venv-older/bin/pip $(INSTALL) -c constraints-older.txt -e '.[dev,align,ctranslate2,indic,japanese,serve,transformers]'
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: setup.cfg constraints.txt | $(BIN)/pip
	$(BIN)/pip $(INSTALL) -c constraints.txt -e .
	touch $@

.venv/.installed-dev: setup.cfg constraints.txt | $(BIN)/pip
	$(BIN)/pip $(INSTALL) -c constraints.txt -e '.[dev,align,ctranslate2,indic,japanese,serve,transformers]'
	touch $@ .venv/.installed
