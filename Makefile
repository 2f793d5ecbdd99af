PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test lint test-browser test-cluster test-agents test-install test-live bench bench-goals bench-verify bench-backlog

# A small goal on a real model, in a scratch folder. ARGS passes more flags: make demo ARGS="--seed 2"
demo: $(VENV)/.local
	@scratch=$$(mktemp -d) && cd examples/demo && cp expenses.csv budget.json check.py "$$scratch" && \
	echo "Working in $$scratch" && \
	$(BIN)/branchwork run "$$(cat goal.txt)" -C "$$scratch" --check "python3 check.py" \
		--protect check.py --protect expenses.csv --protect budget.json $(ARGS)

test: lint
	@$(BIN)/python -m compileall -q branchwork
	$(BIN)/pytest --quiet --numprocesses auto

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check --quiet .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

# Needs Chromium on PATH.
test-browser: $(VENV)/.dev
	$(BIN)/pytest --quiet -m browser

# Starts and stops a PostgreSQL and a Temporal server, and says how to install them if they are missing.
test-cluster: $(VENV)/.dev
	$(BIN)/pytest --quiet -m cluster

# Installs Claude Code, Codex, Gemini CLI, opencode and deepagents, and drives each on a scripted endpoint.
# Needs micromamba, for Node, and bubblewrap. ARGS picks some: make test-agents ARGS="-k codex"
test-agents: $(VENV)/.dev .venv-agents/.made .venv-node/agents/.made
	$(BIN)/pytest --quiet -m agents tests/acp_agents $(ARGS)

# The wheel, installed outside the checkout as the README says, so with the newest dependencies and not the pinned ones.
test-install: $(VENV)/.dev
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && $(PYTHON) -m venv "$$scratch/venv" && \
	"$$scratch/venv/bin/pip" wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$$scratch" . && \
	"$$scratch/venv/bin/pip" install --quiet --disable-pip-version-check "$$(echo "$$scratch"/*.whl)[acp,local,web]" && \
	FRESH_VENV="$$scratch/venv" $(BIN)/pytest --quiet -m install tests/install

# Downloads the embedded model on first use.
test-live: $(VENV)/.dev
	$(BIN)/pytest --quiet -m live

# Overhead beside other agents, on a scripted endpoint. It installs them into venvs of their own.
bench: $(VENV)/.local
	$(BIN)/python -m benchmarks.overhead $(ARGS)

# Goals solved on a real model. It takes hours, and goes on where it was stopped.
bench-goals: $(VENV)/.local
	$(BIN)/python -m benchmarks.goals $(ARGS)

# Faults that `review` finds in real commits, on a real model. ARGS=--report prints the table.
bench-verify: $(VENV)/.local
	$(BIN)/python -m benchmarks.verify $(ARGS)

# A scripted night: 60 items through an outage, a kill and repairs. It takes over ten minutes.
bench-backlog: $(VENV)/.made
	$(BIN)/python benchmarks/backlog.py $(ARGS)

$(VENV)/.local: pyproject.toml constraints.txt | $(VENV)/.made
	$(INSTALL) ".[local]"
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(VENV)/.made
	$(INSTALL) ".[acp,cluster,dev,documents,local,mcp,otel,research,web]"
	@touch $@

.venv-agents/.made: tests/acp_agents/requirements.txt
	$(PYTHON) -m venv .venv-agents
	.venv-agents/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

.venv-node/agents/.made: tests/acp_agents/npm/package.json tests/acp_agents/npm/package-lock.json | .venv-node/bin/node
	mkdir -p $(@D) && cp $^ $(@D)
	cd $(@D) && PATH="$(abspath .venv-node/bin):$$PATH" npm ci --silent --no-audit --no-fund --no-update-notifier
	@touch $@

.venv-node/bin/node:
	micromamba create --quiet --yes --prefix "$(abspath .venv-node)" --channel conda-forge nodejs=22

$(VENV)/.made:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "Branchwork needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	@touch $@
