PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup run test lint bench study

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@echo "Installing into .venv. The first time, this takes a few minutes."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	@# pip would compile on one core. A few packages hold files for other Python versions, which do not compile.
	@$(BIN)/python -W ignore -m compileall -qq -j 0 .venv/lib xaicore precompute || true
	touch $@

run: setup
	$(BIN)/xaibench $(OPTIONS)

test: setup
	sh tests/browser/get-chromium.sh
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(OPTIONS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python benchmarks/speed.py $(OPTIONS)

study: setup
	PATH="$(CURDIR)/$(BIN):$$PATH" sh study/compute.sh $(OPTIONS)
