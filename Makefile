BIN := .venv/bin
IS_SUPPORTED := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
# Apple's python3 is 3.9, so a newer one may have only its versioned name, or not be on the PATH.
PYTHONS := python3 $(foreach folder,"" /opt/homebrew/bin/ /usr/local/bin/,$(foreach minor,14 13 12 11 15,$(folder)python3.$(minor)))
PYTHON ?= $(shell for python in $(PYTHONS); do $$python $(IS_SUPPORTED) 2>/dev/null && echo $$python && break; done)
# One more than the cores, since many tests wait for an engine to restart.
WORKERS ?= $(shell $(BIN)/python -c 'import os; print(os.cpu_count() + 1)')
# In the order of their folders, so that a worker builds a package's fixtures once.
PYTEST = $(BIN)/pytest -q -rfEs -n $(WORKERS) --dist loadfile --no-loadscope-reorder
INSTALL = $(BIN)/python -m pip install

.PHONY: run demo test test-server test-oldest quick lint check-wheels screenshots bench bench-recall

run: .venv/.run
	@$(BIN)/memhouse-tui

demo: .venv/.run
	@$(BIN)/memhouse-tui --demo

test: .venv/.dev
	$(PYTEST)

test-server: .venv/.dev
	MEMHOUSE_TEST_STAND_IN=1 $(PYTEST) tests/teams

test-oldest: .venv/.dev .venv/.oldest
	MEMHOUSE_TEST_ENGINE_PYTHON=$(CURDIR)/.venv/oldest/bin/python $(PYTEST) \
		tests/query/test_search.py tests/query/test_oracle.py tests/query/test_vocabulary.py \
		tests/usage/test_stats.py tests/upkeep/test_forget.py tests/imports/test_batches.py tests/ship/test_changing_sources.py

quick: .venv/.dev
	$(PYTEST) --quick

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

check-wheels: .venv/.dev
	$(BIN)/python .ci/check-wheels

screenshots: .venv/.dev
	$(BIN)/python -m tests.app.screenshots

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(CORPUS) $(if $(PEERS),--peers $(PEERS)) $(if $(LARGE),--large $(LARGE)) \
		$(if $(REAL),--real $(REAL)) $(if $(MODELS),--models $(MODELS)) $(OPTIONS)

bench-recall: .venv/.dev
	$(BIN)/python -m benchmarks.recall $(if $(CORPORA),--corpora $(CORPORA)) \
		$(if $(LOCOMO),--locomo $(LOCOMO)) $(if $(COMMITS),--commits $(COMMITS)) \
		$(if $(CORPUS),--speed $(CORPUS)) $(if $(MODEL),--model)

# A .venv whose Python is too old, is gone or has no pip is made again.
ifneq ($(shell test -e $(BIN)/pip && $(BIN)/python $(IS_SUPPORTED) 2>/dev/null && echo usable),usable)
.PHONY: .venv/pyvenv.cfg
endif

.venv/pyvenv.cfg:
	@$(or $(PYTHON),false) $(IS_SUPPORTED) || { \
		echo 'memhouse-tui needs Python 3.11 or later. Install one (on a Mac: brew install python),'; \
		echo 'or name yours: make run PYTHON=/path/to/python3'; exit 1; } >&2
	$(PYTHON) -m venv --clear .venv

.venv/.run: pyproject.toml .venv/pyvenv.cfg
	$(INSTALL) --quiet --editable .
	@touch $@

.venv/.dev: pyproject.toml .venv/pyvenv.cfg
	$(INSTALL) --quiet --editable '.[dev]'
	@touch $@ .venv/.run

# The oldest ClickHouse that is supported as a server.
.venv/.oldest: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/python -m venv .venv/oldest
	.venv/oldest/bin/python -m pip install --quiet chdb-core==26.3.0
	@touch $@
