PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-lowest lint bench papers

demo: .venv/.with-core
	$(BIN)/stillwave demo

test: .venv/.with-test
	$(BIN)/pytest -q -n 2

# The tests again, with the oldest release of each dependency that pyproject.toml admits.
test-lowest:
	$(PYTHON) -m venv --clear .venv/lowest
	$(PYTHON) -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
	  | sed 's/>=/==/; s/,<.*//' > .venv/lowest/oldest.txt
	.venv/lowest/bin/pip install --quiet --constraint .venv/lowest/oldest.txt --editable '.[test]'
	.venv/lowest/bin/pytest -q -n 2

lint: .venv/.with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# DATA names a folder of public recordings (docs/benchmarks.md). ONLY names some of the benchmarks.
bench: .venv/.with-bench
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(ONLY)

papers: .venv/.with-bench
	$(BIN)/python -m benchmarks.papers $(if $(DATA),--data $(DATA))

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.$(if $(filter core,$*),,[$*])'
	touch $@
