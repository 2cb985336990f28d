PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# As pip does for an installed package.
COMPILE := $(BIN)/python -m compileall -q pipeline

# The tests start many interpreters, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-full test-older-torch lint bench

run: .venv/.has-torchkiln  ## build the default variant, or: make run ARGS="variant=none"
	$(BIN)/torchkiln $(ARGS)

test: lint  ## the quick tests
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not slow"

test-full: test  ## and the slow ones, which need g++, git, zsh and chromium
	$(BIN)/pytest -q -n 2 --dist worksteal -m slow --durations 10

test-older-torch: test-torch-2.7.1 test-torch-2.10.0  ## the sample and the probe's tests; needs micromamba

test-torch-%: .venv-torch-%/.has-tools
	.venv-torch-$*/bin/python -c "import torch; assert torch.__version__.startswith('$*'), torch.__version__"
	cd $$(mktemp -d) && $(CURDIR)/.venv-torch-$*/bin/torchkiln
	.venv-torch-$*/bin/pytest -q -n 2 --dist worksteal -m "not slow" tests/probe tests/stages/command

lint: .venv/.has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.has-tools  ## every benchmark, or: make bench ARGS="runner"
	$(COMPILE)
	$(BIN)/python -m tests.benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-torchkiln: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	$(COMPILE)
	touch $@

.venv/.has-tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[hf,joblib,submitit,dev]"
	$(COMPILE)
	touch $@ .venv/.has-torchkiln

# The older wheels on PyPI bring gigabytes of CUDA, and conda-forge has builds for the CPU.
.PRECIOUS: .venv-torch-%/.has-tools
.venv-torch-%/.has-tools: pyproject.toml
	micromamba create --yes --quiet --prefix $(CURDIR)/$(@D) --channel conda-forge \
		python=3.11 'pytorch=$*=cpu_generic*' numpy pip
	$(@D)/bin/python -m pip install --quiet --editable . filelock pytest pytest-xdist
	touch $@
