PYTHON ?= python3
VENV ?= .venv
FIREFOX ?= firefox-esr
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := $(BIN)/python -m pytest --numprocesses 3 --dist loadfile

# The tests start hundreds of processes, which should not each compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.DEFAULT_GOAL := help
.PHONY: help demo serve test test-fast test-firefox lint format bench scores scale chaos backup-speed kernels servers gpu-check check-install check-images check-floors search dashboard-speed stubs release reference constraints

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-16s %s\n", $$1, $$2}' Makefile

demo: $(VENV)/.base ## Train CartPole through the embedded service
	$(BIN)/rlyard run examples/cartpole.yaml

serve: $(VENV)/.base ## Run the service until Ctrl-C
	exec $(BIN)/rlyard serve

test-fast: $(VENV)/.dev kernels ## Run the quick tests, which need no server or browser
	$(PYTEST) --fast -r fE

test: $(VENV)/.dev kernels servers ## Run all the tests
	$(PYTEST)

test-firefox: $(VENV)/.dev ## Test the dashboard's main path and its charts in Firefox
	TEST_FIREFOX=$(FIREFOX) $(BIN)/python -m pytest tests/dashboard/test_journey.py tests/dashboard/test_charts.py

lint: $(VENV)/.dev ## Check style, types and imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev ## Fix what ruff can fix
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

bench: $(VENV)/.bench kernels ## Measure the service's cost, and speed beside Stable-Baselines3 and SBX
	$(BIN)/python benchmarks/overhead.py
	missed=0; for name in real_simulators evaluation act_by_name; do \
	  $(BIN)/python benchmarks/$$name.py || missed=1; done; \
	  $(BIN)/python benchmarks/speed.py $(ARGS) && exit $$missed

scores: $(VENV)/.bench ## Check that the default settings learn, beside Stable-Baselines3 (hours)
	$(BIN)/python benchmarks/scores.py $(ARGS)

scale: $(VENV)/.dev servers ## Measure the service with 100,000 jobs and a million points
	PYTHONPATH=tests/support $(BIN)/python benchmarks/scale.py $(ARGS)

chaos: $(VENV)/.dev servers ## Run 1,000 jobs under random faults, and finish them again from a backup
	PYTHONPATH=tests/support $(BIN)/python benchmarks/chaos.py $(ARGS)

backup-speed: $(VENV)/.dev servers ## Time backups and restores, and with ten times the data
	PYTHONPATH=tests/support $(BIN)/python benchmarks/backup.py $(ARGS)

search: $(VENV)/.dev ## Search from a poor setting, and kill a worker half-way
	PYTHONPATH=tests/support $(BIN)/python benchmarks/search.py

dashboard-speed: $(VENV)/.dev ## Time the dashboard with 100,000 jobs and a million points
	PYTHONPATH=tests/support $(BIN)/python benchmarks/dashboard.py

gpu-check: $(VENV)/.dev kernels ## Test and time the trainers and the service on a GPU
	$(BIN)/python -c 'import sys, torch; sys.exit(not torch.cuda.is_available() and "torch finds no GPU.")'
	$(BIN)/python -m pytest tests/core/test_gpu.py
	$(BIN)/python benchmarks/gpu.py

check-install: $(VENV)/.dev ## Train from a built wheel and from a git install
	scripts/check-install.sh $(BIN)/python

check-images: $(VENV)/.dev servers ## Build the images with buildah, and train in them
	PYTHONPATH=tests/support $(BIN)/python scripts/check_images.py $(ARGS)

check-floors: $(VENV)/.dev servers ## Run the tests with the lowest versions that are allowed
	scripts/check-floors.sh $(BIN)/python $(ARGS)

reference: $(VENV)/.base ## Rewrite docs/settings.md from the schemas
	$(BIN)/python scripts/settings_page.py > docs/settings.md

stubs: $(VENV)/.dev ## Make the gRPC stubs from the .proto
	$(BIN)/python scripts/stubs.py

release: $(VENV)/.dev ## Record this version's interfaces and stored data, which later ones must keep
	PYTHONPATH=tests/support $(BIN)/python scripts/record_release.py

constraints: $(VENV)/.dev $(VENV)/.bench ## Pin what is installed in the virtual environment
	$(BIN)/python scripts/pins.py > constraints.new && mv constraints.new constraints.txt

kernels: $(VENV)/.base
	@$(BIN)/rlyard compile

servers:
	@PYTHON=$(PYTHON) scripts/install-servers.sh

$(VENV)/.base: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rlyard needs Python 3.11 or newer: make PYTHON=python3.12 ...")'
	@echo "Installing into $(VENV). The first time takes a few minutes."
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(INSTALL) --upgrade pip
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.base
	$(INSTALL) --editable '.[all]' --group dev
	@touch $@

$(VENV)/.bench: $(VENV)/.base
	$(INSTALL) --editable '.[all]' --group bench
	@touch $@
