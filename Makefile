PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
TORCH := $(shell sed -n 's/^torch==//p' constraints.txt)

AGEBIAS_MIRROR ?= $(realpath ../shared/portraits/mirror)
export AGEBIAS_MIRROR
# The install compiles nothing, so Python must be free to keep what it compiles on first use.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run space test install lint layers types merged bench study

run: .venv/local.done
	@$(BIN)/agebias run $(ARGS)

space: .venv/local,space.done
	@$(BIN)/agebias space $(ARGS)

test: .venv/dev.done
	$(BIN)/python -m pytest $(ARGS)

install: .venv/dev.done

lint: layers types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

layers: merged
	cd build/merged && ../../$(BIN)/lint-imports --no-cache --no-logo ../../pyproject.toml

types: merged
	cd build/merged && ../../$(BIN)/mypy --config-file ../../pyproject.toml \
		--cache-dir ../../.mypy_cache -p agebias

# The checkers need the five source folders laid out as the one package that they install as.
merged: .venv/dev.done
	@rm -rf build/merged && mkdir -p build/merged/agebias
	@cd build/merged/agebias && ln -s ../../../src/agebias/* ../../../data ../../../evaluation \
		../../../space . && ln -s ../../../dataset_script dataset

bench: .venv/local.done
	@$(BIN)/python benchmarks/local.py $(ARGS)

study: .venv/local.done
	@$(BIN)/python -m study.reproduce $(ARGS)

.venv/local.done .venv/local,space.done .venv/dev.done: .venv/%.done: pyproject.toml .venv/torch.done
	@echo "Installing agebias[$*] into .venv" >&2
	@$(PIP) --editable '.[$*]'
	@touch $@

# On Linux, torch's default build brings gigabytes of CUDA. With no GPU, take the CPU build: from
# pip if it is set up to find one, or else through uv, which knows where PyTorch keeps them.
.venv/torch.done: constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "agebias needs Python 3.11 or later: make PYTHON=python3.11")'
	@echo "Installing torch into .venv" >&2
	@test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@if [ "$$(uname)" != Linux ] || nvidia-smi -L >/dev/null 2>&1; then $(PIP) torch; \
	elif ! $(PIP) 'torch==$(TORCH)+cpu' 2>/dev/null; then \
		$(PIP) uv && $(BIN)/uv pip install --python $(BIN)/python --torch-backend cpu 'torch==$(TORCH)' \
		|| { echo "No CPU build of torch can be reached, so taking the default one" >&2; $(PIP) torch; }; \
	fi
	@touch $@
