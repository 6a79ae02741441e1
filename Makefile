PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
RUNTIME := .venv/.runtime-installed
DEVELOPMENT := .venv/.development-installed

.PHONY: install demo test lint docs wheel speed

install: $(DEVELOPMENT)

$(RUNTIME): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

$(DEVELOPMENT): $(RUNTIME)
	$(INSTALL) '.[dev,dask,docs]'
	touch $@

demo: $(RUNTIME)
	rm -rf results/demo
	$(BIN)/rscg compare --players 7 --game ndcs --runs 200 --seed 0 --workers 2 --out results/demo

test: $(DEVELOPMENT)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(DEVELOPMENT)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(DEVELOPMENT)
	$(BIN)/python .ci/stage_docs.py
	$(BIN)/zensical build --clean --strict

wheel: $(DEVELOPMENT)
	rm -rf dist
	$(BIN)/python -m build --outdir dist
	$(BIN)/python .ci/check_wheel.py dist/*.whl

speed: $(DEVELOPMENT)
	$(INSTALL) '.[peers]'
	$(BIN)/python -m benchmarks.speed
