ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
STAMP = "$(BIN)/python" -c "import pathlib; pathlib.Path('$@').touch()"

.PHONY: demo test lint docs

demo: .venv/.demo
	"$(BIN)/python" -m examples.demo

test: export OMP_NUM_THREADS = 1
test: export OPENBLAS_NUM_THREADS = 1
test: export MPLBACKEND = Agg
test: lint
	"$(BIN)/pytest" -q -n auto --dist loadfile

lint: .venv/.dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

docs: .venv/.dev
	"$(BIN)/mkdocs" build --strict

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml | .venv/pyvenv.cfg
	"$(BIN)/python" -m pip install -q -e .
	$(STAMP)

.venv/.dev: pyproject.toml | .venv/pyvenv.cfg
	"$(BIN)/python" -m pip install -q -e ".[dev]"
	$(STAMP)
