# Each target makes .venv and installs what it needs.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check

.PHONY: demo test test-all test-agents lint schemas bench fuzz

demo: .venv/.product
	$(BIN)/ledger demo

test: .venv/.with-test
	$(BIN)/python -m pytest -n auto -m "not slow"

test-all: .venv/.with-test
	$(BIN)/python -m pytest -n auto

test-agents: .venv/.with-test .venv/agents/package.json
	$(BIN)/python -m tests.real_agents .venv/agents $(ARGS)

lint: .venv/.with-test .venv/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict ledger
	$(BIN)/mypy --strict .ci/action/*.py
	$(BIN)/lint-imports

schemas: .venv/.product
	$(BIN)/python tests/write_schemas.py
	$(BIN)/python tests/write_reference.py

bench: .venv/.with-bench
	$(BIN)/python -m tests.benchmarks.bench $(ARGS)

fuzz: .venv/.with-fuzz
	$(BIN)/python -m tests.fuzz.run $(ARGS)

.venv/.product: pyproject.toml
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=...")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) install "pip>=25.1"
	$(PIP) install --editable .
	touch $@

.venv/agents/package.json: tests/real_agents/package.json
	mkdir -p $(@D) && cp $< $@
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --loglevel=error || { rm $@; exit 1; }

.venv/.with-%: .venv/.product
	$(PIP) install --group $*
	touch $@
