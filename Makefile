# `make demo` and `make test` set everything up first. They need Python 3.11 or later, Node and make.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
.DEFAULT_GOAL := demo
.PHONY: setup demo test test-solidity test-python test-model test-deep lint artifacts bench

setup: .venv/installed .venv/bin/forge

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Mettle needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@

# Foundry's own binaries go beside Python's, so that `source .venv/bin/activate` gives forge, anvil and cast too.
.venv/bin/forge: package.json | .venv/installed
	npm install --ignore-scripts --silent
	@for tool in anvil cast forge; do \
		rm -f $(BIN)/$$tool && cp node_modules/@foundry-rs/$$tool-*/bin/$$tool $(BIN)/$$tool && chmod +x $(BIN)/$$tool || exit 1; \
	done

demo: setup
	@PATH="$(subst $(BIN):,,$(PATH))" $(BIN)/python -m agent.run --rounds 120

test: test-python test-solidity

# The tests rewrite the gas snapshot. It is compared here, because forge's own check let an edited figure pass.
test-solidity: setup
	@mkdir -p cache && cp snapshots/gas.json cache/gas-before.json
	$(BIN)/forge test
	@diff cache/gas-before.json snapshots/gas.json || { echo "Gas has moved; commit snapshots/gas.json if it should"; exit 1; }

test-python: setup
	$(BIN)/pytest --numprocesses auto --dist worksteal

test-model: setup
	script/test-model

test-deep: setup
	FOUNDRY_PROFILE=deep $(BIN)/forge test --match-path 'test/solidity/invariant/*'
	$(BIN)/pytest -m slow -s

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/forge fmt --check
	FOUNDRY_PROFILE=lint $(BIN)/forge lint --deny notes
	$(BIN)/python script/build_artifacts.py --check

artifacts: setup
	$(BIN)/python script/build_artifacts.py

bench: setup
	PYTHONPATH=test/python $(BIN)/python -m bench $(SUITES)
