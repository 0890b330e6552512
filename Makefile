ifeq ($(OS),Windows_NT)
PYTHON ?= python
SCRIPTS := Scripts
else
PYTHON ?= python3
SCRIPTS := bin
endif
BIN := .venv/$(SCRIPTS)
FLOORS := .venv-floors/$(SCRIPTS)
STAMP = "$(BIN)/python" -c "import pathlib; pathlib.Path('$@').touch()"

.PHONY: demo test test-floors lint docs

demo: .venv/.demo
	"$(BIN)/python" -m examples.demo

test test-floors: export OMP_NUM_THREADS = 1
test test-floors: export OPENBLAS_NUM_THREADS = 1
test test-floors: export MPLBACKEND = Agg
test: lint
	"$(BIN)/pytest" -q -n auto --dist loadfile

# The same tests, with the oldest release of each dependency that pyproject.toml allows.
test-floors:
	$(PYTHON) -m venv .venv-floors
	$(PYTHON) tests/floors.py > .venv-floors/floors.txt
	"$(FLOORS)/python" -m pip install -q -e ".[dev]" -r .venv-floors/floors.txt
	"$(FLOORS)/pytest" -q -n auto --dist loadfile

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
