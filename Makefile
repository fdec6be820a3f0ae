PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

# Without compiled bytecode, importing TensorFlow takes twice as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint test-quick test-slow test-serving

demo: .venv/installed
	$(BIN)/python cli.py ingest corpus
	$(BIN)/python cli.py fit
	$(BIN)/python cli.py predict --subject "Marie Curie" --relation born_in --top 3
	$(BIN)/python cli.py predict --subject Danube --relation flows_through --top 3
	$(BIN)/python cli.py discover --top 5

test: .venv/installed
	$(MAKE) -j 2 lint test-quick

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-quick: .venv/installed
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder -m "not slow"

test-slow: .venv/installed
	$(BIN)/pytest -q -n 2 -m slow

# Loads exports under the TensorFlow of the oldest TF Serving that they are for, which needs an older Python.
test-serving: .venv/installed
	$(BIN)/uv venv --quiet --allow-existing --python 3.13 .venv-serving
	$(BIN)/uv pip install --quiet --python .venv-serving/bin/python tensorflow-cpu==2.20.0
	KBZOO_SERVING_PYTHON=.venv-serving/bin/python $(BIN)/pytest -q tests/zoo/serving/test_tf_serving.py

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt -e ".[dev,cluster,tensorboard,tune]"
	touch $@
