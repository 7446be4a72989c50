# Every target first installs the tools that it needs into .tools/.
SHELL := bash
.SHELLFLAGS := -ec
.ONESHELL:
.PHONY: demo build quick test lint bench release

demo: build
	@target/release/reseat advise --snapshot examples/shop.json --price-annotation example.com/hourly-usd --currency USD

build:
	@scripts/setup
	. scripts/env
	cargo build --locked --release --workspace --bin reseat

# What needs no control plane, browser or optimized build. The guide's tests make release builds of components, and
# an unoptimized binary takes long to compile a component or to start once for each pod.
quick:
	@scripts/setup
	. scripts/env
	RESEAT_PROPERTY_SEEDS=4 cargo test --locked --workspace --lib --bins --tests -- --skip live:: --skip offline::pages \
	  --skip offline::plugins --skip offline::languages --skip offline::debugging --skip offline::traits --skip traits_tests \
	  --skip offline::sandbox --skip offline::values --skip offline::released::the_archive \
	  --skip offline::commands::explain_agrees

# The suite runs a binary whose own crates are optimized, since a compiler's fault may show only there.
# Level 1 has the passes of rustc itself, and builds sooner. Live tests mostly wait, so three share two cores.
test: lint
	@. scripts/env
	cargo build --locked --workspace --bin reseat --config profile.dev.opt-level=1 --config profile.dev.incremental=false
	install -D target/debug/reseat target/optimized/reseat
	RESEAT_BINARY=$$PWD/target/optimized/reseat cargo test --locked --workspace -- --test-threads=3
	cargo test --locked --manifest-path strategies/Cargo.toml --package reseat-sdk --package reseat-rules --target-dir target/guests

lint:
	@scripts/setup test
	. scripts/env
	scripts/lint

# For example: make bench ARGS="live --upstream path/to/descheduler"
bench: build
	@scripts/setup test
	. scripts/env
	cargo build --locked --release --workspace --bin reseat-bench
	reseat-bench $(ARGS)

release: build
	@scripts/setup test
	. scripts/env
	RESEAT_BINARY=$$PWD/target/release/reseat cargo test --locked --workspace --test suite
	scripts/release dist target/release/reseat
