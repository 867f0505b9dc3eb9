PYTHON ?= python3
BIN := .venv/bin

.PHONY: serve demo test lint docs validation benchmarks

serve: .venv/installed
	$(BIN)/facegauge serve

demo: .venv/installed
	$(BIN)/facegauge demo --out demo-results

test: .venv/installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile -rs

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/python docs/write_commands.py

validation: .venv/installed-dev
	$(BIN)/python -m validation

# The peers get an environment of their own, so that none becomes a dependency.
benchmarks: .venv-peers/installed
	.venv-peers/bin/python -m benchmarks

.venv-peers/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --editable ".[postgres]" -r benchmarks/requirements.txt
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev,faces,postgres,spss]"
	touch $@
