PYTHON ?= python3
BIN := .venv/bin
BENCH := .venv-bench/bin
SPEED_BENCHMARKS := service counter engine peer_speed latency startup replay readers camera training overload soak

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/streamstyle demo

test: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The camera and training rows need STREAMSTYLE_SAMPLES and STREAMSTYLE_DATA; a row that fails stops no other.
bench: .venv-bench/installed
	@failed=0; for name in $(SPEED_BENCHMARKS); do \
		printf '\n## %s\n\n' $$name; $(BENCH)/python -m benchmarks.$$name || failed=1; \
	done; exit $$failed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv-bench/installed: pyproject.toml
	$(PYTHON) -m venv .venv-bench
	$(BENCH)/pip install --quiet --editable '.[bench]'
	touch $@
