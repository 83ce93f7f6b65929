PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint docs bench lock

demo: $(READY)
	$(BIN)/python examples/demo.py

# Needs no model, no server and, once .venv is there, no network. ARGS go to pytest.
test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: $(READY)
	$(BIN)/mkdocs build --strict

bench: $(READY) .venv-peers/.ready
	$(BIN)/python -m compileall -q axar benchmarks
	$(BIN)/python -m benchmarks.speed $(ARGS)

# Names and versions only, so that the files work with any package index.
LOCK := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
lock: $(READY)
	$(LOCK) pyproject.toml --all-extras --group dev -o requirements-dev.txt
	$(LOCK) --group peers -o benchmarks/requirements.txt

$(READY): pyproject.toml requirements-dev.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $$(grep '^uv==' requirements-dev.txt)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements-dev.txt -e .
	touch $@

.venv-peers/.ready: benchmarks/requirements.txt | $(READY)
	test -x .venv-peers/bin/python || $(BIN)/python -m venv --without-pip .venv-peers
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-peers/bin/python -r $<
	touch $@
