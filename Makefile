.DEFAULT_GOAL := help
SHELL := bash
BINARIES := fanfare dm-api broadcast-planner shard-writer counter-service like-graph-service
UNPUBLISHED := bench checker integration-tests releases soak testkit
TARGET := $(or $(CARGO_TARGET_DIR),target)
# The commit that benchmarks call "before", and that the upgrade test starts from.
RELEASED ?= 8073de3
export FANFARE_RELEASED := $(RELEASED)
export PATH := $(or $(FANFARE_TOOLS),$(CURDIR)/.local/tools)/bin:$(PATH)

.PHONY: help install build quick-build package console start up demo down clean-data test test-web lint schemas bench soak soak-mutants upgrade-test image-test fuzz

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' Makefile

install: ## Install MySQL, Redis and Kafka for the local stack
	@scripts/install

build: install ## Build the binaries in release mode
	cargo build --locked --release --workspace $(addprefix --bin ,$(BINARIES))

# The manual runs the command from target/release, so a link stands in until cargo replaces it.
quick-build: install
	cargo build --locked --workspace $(addprefix --bin ,$(BINARIES))
	@mkdir -p $(TARGET)/release && ln -sf ../debug/fanfare $(TARGET)/release/

package: ## Write the binaries' crates and their libraries into target/package
	cargo package --locked --no-verify --workspace $(addprefix --exclude fanfare-,$(UNPUBLISHED))

console: ## Build the web console into console/dist
	@scripts/install-web
	@npm run --silent --workspace console build -- --logLevel warn

start:
	@$(MAKE) --no-print-directory console || echo "Going on without the console" >&2
	@scripts/stack up

up: build ## Start the servers and the services on loopback, and write .local/env
	@$(MAKE) --no-print-directory start

# Optimizing would double the time of a first start, so the demo does it only where it has been done before.
demo: $(if $(wildcard $(TARGET)/release/dm-api),build,quick-build) ## Start them, and take a short tour on generated data
	@$(MAKE) --no-print-directory start
	@scripts/demo

down: ## Stop what `make up` started, and keep its data
	@scripts/stack down

clean-data: ## Stop it, and remove its data
	@scripts/stack clean

test: ## Run every test on a stack of its own; ONLY=name picks some
	scripts/test $(ONLY)

test-web: install ## Run only the examples and the console's tests; ONLY=name picks some of those
	cargo build --locked --workspace --bins
	scripts/test-web $(if $(ONLY),--grep '$(ONLY)')

lint: ## Run every formatter, linter and type checker
	@scripts/install lint
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	git grep -lE '^#(!/usr/bin/env bash| shellcheck shell)' -- ':!*.md' | xargs shellcheck -x
	scripts/check-web

schemas: ## Write schemas/ and docs/reference/configuration.md again from the code
	FANFARE_UPDATE=1 $(MAKE) test ONLY="schemas:: configuration:: the_reference_of_tables"

bench: install ## Measure against the baselines; ONLY=name picks one benchmark
	scripts/build-release $(RELEASED)
	cargo build --locked --release --workspace --bins
	ulimit -n "$$(ulimit -Hn)"; $(TARGET)/release/fanfare-bench $(ONLY)

soak: install ## Run requests through faults, and check the outcome; takes SEEDS, FAULTS and PROFILE=dev
	cargo build --locked --workspace $(if $(filter dev,$(PROFILE)),--all-targets,--release --bins)
	$(TARGET)/$(if $(filter dev,$(PROFILE)),debug,release)/fanfare-soak --faults $(or $(FAULTS),64) $(or $(SEEDS),1 2 3 4 5)

soak-mutants: install ## Show that the soak catches builds that lack a safeguard
	cargo build --locked --workspace --bins
	scripts/soak-mutants

upgrade-test: install ## Roll from the released commit to today's and back, under the soak; takes SEEDS and FAULTS
	scripts/build-release $(RELEASED)
	cargo build --locked --workspace --bins
	$(TARGET)/debug/fanfare-soak --upgrade --faults $(or $(FAULTS),28) $(or $(SEEDS),1)

image-test: install ## Build the image, and run the services from it; needs root
	scripts/image-test

fuzz: build ## Run schemathesis against the four OpenAPI documents, on a stack of its own
	scripts/fuzz
