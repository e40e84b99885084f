PYTHON ?= python3
BIN := .venv/bin
REPORT ?= table questions

.PHONY: demo setup test bench bench-real bench-speed bench-survey docs

demo: .venv/installed
	$(BIN)/xiao-hei demo --out out/demo

setup: .venv/tools

test: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/oxlint xiao_hei_vln
	$(BIN)/mypy
	$(BIN)/python -m pytest $(TESTS)

# Needs Debian's or Ubuntu's sweethome3d-furniture.
bench: .venv/tools
	$(BIN)/python -m benchmark.accuracy $(REPORT)

# ROOMS is a directory with a `bag` and an `object_list.txt` in each subdirectory.
bench-real: .venv/tools
	$(BIN)/python -m benchmark.real $(ROOMS) $(OPTIONS)

bench-speed: .venv/tools
	$(BIN)/python -m benchmark.speed $(PART) $(OPTIONS)

bench-survey: .venv/tools
	$(BIN)/python -m benchmark.survey $(PART)

# Rewrites the pages that are made from the code.
docs: .venv/tools
	$(BIN)/python scripts/generate_docs.py

.venv/installed: setup.py
	scripts/system_libraries.sh
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e .
	touch $@

.venv/tools: .venv/installed scripts/test_ros.sh
	$(BIN)/python -m pip install -q -e '.[test]'
	scripts/test_ros.sh "$(CURDIR)/.venv"
	touch $@
