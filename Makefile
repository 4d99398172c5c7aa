PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
VSCODE := editors/vscode
NPM := npm --prefix $(VSCODE) --silent

.PHONY: install run test lint self-check format bench vsix tools lint-editors test-editors test-vscode test-install screenshots clean

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "liftls needs Python 3.11 or later; pass one with PYTHON=...")'
	@echo "Installing liftls into $(VENV)" >&2
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet --editable '.[dev]' >&2
	@touch $@

# Exit code 1 only says that holes were found, which is no failure of the run.
run: install
	@$(BIN)/liftls $(or $(ARGS),check tests/example) || [ $$? -eq 1 ]

# Many tests start liftls, which is slow without bytecode.
test: install
	@$(BIN)/python -m compileall -q server
	$(BIN)/pytest --numprocesses auto --dist worksteal --ignore tests/editors $(ARGS)

# Installs a wheel and a git URL outside the checkout. ARGS may name the interpreters.
test-install:
	$(PYTHON) tests/install/check_install.py $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The source may have hints, which are not shown, but no error or warning.
self-check: install
	found=$$($(BIN)/liftls check server --fail-on warning --format github) || \
		{ printf '%s\n' "$$found" | grep -v '^::notice'; exit 1; }

format: install
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

bench: install
	@$(BIN)/python -m pip install --quiet --editable '.[bench]'
	$(BIN)/python tests/benchmarks/speed.py $(ARGS)

$(VSCODE)/node_modules/.installed: $(VSCODE)/package-lock.json
	$(NPM) ci --ignore-scripts --no-audit --no-fund
	@touch $@

vsix: install $(VSCODE)/node_modules/.installed
	@rm -rf $(VSCODE)/dist && mkdir -p dist $(VSCODE)/dist && cp LICENSE $(VSCODE)/dist
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir $(VSCODE)/dist .
	$(NPM) run package

# The editors that the tests drive, and the linters of Lua.
tools: .tools/lua .tools/nvim .tools/nvim-oldest .tools/helix .tools/code-server
.tools/nvim: PACKAGES := 'nvim>=0.12' tmux
.tools/nvim-oldest: PACKAGES := 'nvim=0.11'
.tools/lua: PACKAGES := stylua selene
.tools/helix: PACKAGES := helix
.tools/code-server: PACKAGES := code-server
.tools/%:
	micromamba create --yes --quiet --prefix "$(CURDIR)/$@" --channel conda-forge $(PACKAGES) || { rm -rf $@; exit 1; }

lint-editors: $(VSCODE)/node_modules/.installed .tools/lua
	$(NPM) run lint
	cd editors/nvim && ../../.tools/lua/bin/selene --quiet . ../../tests/editors
	.tools/lua/bin/stylua --check --config-path editors/nvim/stylua.toml editors/nvim tests/editors

test-editors: install tools
	$(BIN)/pytest --numprocesses auto --dist worksteal tests/editors

test-vscode: vsix
	LIFTLS_TEST_BIN="$(abspath $(BIN))" $(NPM) test

screenshots: export LIFTLS_SCREENSHOTS := $(CURDIR)/docs/images
screenshots: test-vscode
	$(BIN)/pytest tests/editors/test_terminals.py

clean:
	rm -rf $(VENV) .tools dist $(VSCODE)/dist $(VSCODE)/node_modules
	rm -rf .mypy_cache .ruff_cache .pytest_cache .import_linter_cache
