PYTHON ?= python3
BIN := .venv/bin

.PHONY: serve demo test test-quick test-windows test-lowest lint docs pictures validation benchmarks

serve: .venv/installed
	$(BIN)/facegauge serve

demo: .venv/installed
	$(BIN)/facegauge demo --out demo-results

test: .venv/installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile -rs

test-quick: .venv/installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile -q -m "not (slow or browser or store)"

test-windows:
	.ci/windows -m pytest -rs tests/systems

test-lowest: .venv-lowest/installed
	.venv-lowest/bin/python -m pytest -rs tests/systems/test_whole_server.py tests/stimuli/test_embed.py -k "not real_model"

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/python docs/write_commands.py

pictures: .venv/installed-dev
	$(BIN)/python -m docs.take_pictures

validation: .venv/installed-dev
	$(BIN)/python -m validation

# The peers get an environment of their own, so that none becomes a dependency.
benchmarks: .venv-peers/installed
	.venv-peers/bin/python -m benchmarks

.venv-peers/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --editable ".[postgres]" -r benchmarks/requirements.txt
	touch $@

# The oldest releases that pyproject.toml allows, and then the test tools that fit them.
.venv-lowest/installed: pyproject.toml .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip compile --quiet --python .venv-lowest --resolution lowest-direct \
		--extra faces --extra heic --extra postgres --extra spss pyproject.toml -o .venv-lowest/pins.txt
	$(BIN)/uv pip install --quiet --python .venv-lowest -r .venv-lowest/pins.txt --editable . httpx2 hypothesis onnx pytest
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev,faces,heic,postgres,spss]"
	touch $@
