PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
HARNESS := .venv/harness-installed
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: install demo test lint test-slurm test-install test-latex test-lm-eval bench results

install: $(INSTALLED)

$(INSTALLED): setup.cfg setup.py constraints.txt $(wildcard third_party/fairseq/*.* third_party/fairseq/patches/*)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,pretrained]'
	touch $@

demo: install
	$(BIN)/hiergen run question --arch hg_transformer --out runs/demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-slurm: install
	tests/with-slurm.sh $(BIN)/pytest -m slurm $(ARGS)

test-install: install
	$(BIN)/pytest -m install $(ARGS)

test-latex: install
	$(BIN)/pytest -m latex $(ARGS)

# datasets 5.2 with a later pyarrow cannot pickle the rows of an exported task.
$(HARNESS): $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt 'lm-eval==0.4.13' 'minicons==0.3.39' \
	  'datasets==4.0.0' 'pyarrow==20.0.0' accelerate
	touch $@

test-lm-eval: $(HARNESS)
	$(BIN)/pytest -m lm_eval $(ARGS)

bench: $(HARNESS)
	@$(BIN)/python -m benchmarks $(ARGS)

results: install
	$(BIN)/python experiments/update_docs.py
