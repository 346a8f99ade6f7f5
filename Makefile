PYTHON ?= python3
BIN := .venv/bin

.PHONY: train test lint bench

# Flags go in ARGS, as in: make train ARGS="--repo ../mine --minutes 20"
train: .venv/.core
	$(BIN)/huerto train $(ARGS)

test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# As in: make bench ARGS=long, or make bench BENCH=limits
bench: .venv/.bench
	@$(BIN)/python benchmarks/$(or $(BENCH),versus_trl).py $(ARGS)

$(BIN)/pip: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable . >&2
	@touch $@

.venv/.dev .venv/.bench: .venv/.%: .venv/.core
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]' >&2
	@touch $@
