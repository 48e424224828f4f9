PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint

# Read from the environment by the shell, so that no character of the path is taken as a command.
# Some shells leave the tilde of FOLDER=~/pictures alone.
run: export INKSEEK_FOLDER := $(value FOLDER)
run: .venv/.installed
	@case "$$INKSEEK_FOLDER" in \
	  "") exec $(BIN)/inkseek demo $(ARGS) ;; \
	  "~"|"~/"*) exec $(BIN)/inkseek serve $(ARGS) -- "$$HOME$${INKSEEK_FOLDER#?}" ;; \
	  *) exec $(BIN)/inkseek serve $(ARGS) -- "$$INKSEEK_FOLDER" ;; \
	esac

test: .venv/.installed-all
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/.installed-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

unexport FOLDER

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/.installed-all: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable '.[audio,heic,postgres,dev]'
	touch $@ .venv/.installed
