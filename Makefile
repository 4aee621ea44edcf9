# Each target installs what it needs, and says so first.

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
TOOLS := $(TARGET)/tools
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
SCRIPTS := .ci/run $(shell grep -rlE '^.!(/usr/bin/env bash|/bin/sh)' benches packaging tests)
TO_BUILD := cc pkg-config libudev
RECALL_MODELS := $(TOOLS)/recall/models/recall
EMBEDDER := $(RECALL_MODELS)/granite-embedding-107m-multilingual.gguf
# Its arguments are a build of the program, and a model if that is not the default.
GET_EMBEDDER = SOUVERAINE_DATA_DIR=$(TOOLS)/recall SOUVERAINE_CONFIG_DIR= $(1) --remote local model install --for recall $(2)
VOICE := $(TOOLS)/voice
# Its arguments are a build of the program, and then a purpose with a model.
GET_VOICE = SOUVERAINE_DATA_DIR=$(VOICE) SOUVERAINE_CONFIG_DIR= $(1) --remote local model install --for $(2)
QML := $(shell find qml-bridge -name '*.qml')
# The program is linked twice, so that less of it stays in memory. The tracer is for x86-64.
HOT_CODE ?= $(if $(filter x86_64,$(shell uname -m)),-C linker=$(CURDIR)/packaging/hot-code/link.py -C linker-flavor=gcc -W linker-messages)

PREFIX ?= /usr/local
PROGRAM ?= $(TARGET)/release/souveraine
PLACES = --prefix '$(PREFIX)' $(if $(DESTDIR),--destdir '$(DESTDIR)') $(if $(QML_DIR),--qml-dir '$(QML_DIR)')

.PHONY: build install uninstall deb run test test-tools test-clients test-desktop test-benches test-live live-tools voice-tools llama lint trials races fuzz bench eval screenshots

build:
	@packaging/need $(TO_BUILD) $(if $(HOT_CODE),dbus-daemon git venv)
	cargo rustc --release --locked --bin souveraine -- $(HOT_CODE)

# It builds only if it must, since root often has no cargo.
install:
	@test -x '$(PROGRAM)' || $(MAKE) build
	umask 022 && install -D '$(PROGRAM)' '$(DESTDIR)$(PREFIX)/bin/souveraine' && '$(PROGRAM)' install $(PLACES)

uninstall:
	'$(DESTDIR)$(PREFIX)/bin/souveraine' uninstall $(PLACES)
	rm '$(DESTDIR)$(PREFIX)/bin/souveraine'

deb: build
	packaging/debian/build '$(PROGRAM)' $(TARGET)

run:
	@packaging/need $(TO_BUILD) bwrap dbus-daemon git setsid
	cargo build --profile quick --locked
	@packaging/first-run $(TARGET)/quick/souveraine

test races: export PATH := $(TOOLS)/ntfy/bin:$(PATH)
test: test-tools
	cargo test --locked

test-tools:
	@packaging/need $(TO_BUILD) bwrap curl dbus-daemon dbus-send dropbearkey git gpg npm pdftotext perl radicale setsid ssh-keygen strace venv
	@packaging/get-ntfy $(TOOLS)/ntfy

# The integration tests, on a program whose threads stall at random.
races: test-tools $(TARGET)/jitter/libjitter.so
	@packaging/need patchelf
	cargo build --locked --tests
	patchelf --add-needed $(TARGET)/jitter/libjitter.so --output $(TARGET)/jitter/souveraine $(TARGET)/debug/souveraine
	TESTED_PROGRAM=$(TARGET)/jitter/souveraine cargo test --locked --test integration -- --test-threads 8 $(ONLY)

$(TARGET)/jitter/libjitter.so: tests/jitter.c
	@packaging/need cc
	mkdir -p $(@D)
	cc -O2 -Wall -Wextra -Werror -U_FORTIFY_SOURCE -shared -fPIC -o $@ $<

# The long version of the kills and the soak in `make test`.
trials: build
	@packaging/need bwrap dbus-daemon git strace
	TESTED_PROGRAM='$(PROGRAM)' KILLS=200 PAGE_STEP=1 SYNC_STEPS=500 TURNS=10000 cargo test --locked --test integration trials:: -- --include-ignored --no-capture

fuzz:
	@packaging/need $(TO_BUILD) c++
	tests/fuzz $(or $(SECONDS_EACH),60) $(ONLY)

# The official Letta, OpenAI and MCP clients, and MCP servers that others wrote.
test-clients: $(TOOLS)/clients/installed
	@packaging/need $(TO_BUILD) curl dbus-daemon
	cargo build --locked --tests
	SOUVERAINE=$(TARGET)/debug/souveraine $(TOOLS)/clients/bin/python -B -m unittest discover --verbose -s tests/clients

# Real Quickshell, sway, UPower and systemd, in a Debian root of their own.
test-desktop: voice-tools
	$(AS_ROOT) tests/desktop/run $(TARGET)/debug/souveraine

# The second Piper is for the Python of the desktop tests' root.
voice-tools:
	@packaging/need $(TO_BUILD) ffmpeg parec venv
	cargo build --locked --tests
	$(call GET_VOICE,$(TARGET)/debug/souveraine,hearing tiny)
	$(call GET_VOICE,$(TARGET)/debug/souveraine,speech en_US-ljspeech-medium)
	test -d $(VOICE)/rig-piper || $(VOICE)/models/speech/runtime/bin/pip install --quiet --target $(VOICE)/rig-piper \
		--python-version 3.13 --only-binary :all: piper-tts==1.8.0

# Each benchmark of `make bench` and `make eval` at a tiny size, to show that it still works.
test-benches: $(TOOLS)/bench/installed llama voice-tools
	@packaging/need $(TO_BUILD) bwrap dbus-daemon git
	cargo build --locked --tests
	$(call GET_EMBEDDER,$(TARGET)/debug/souveraine)
	benches/peer/run $(TOOLS) $(TARGET)/debug/souveraine $(TARGET)/tiny-bench $(EMBEDDER) --tiny
	SOUVERAINE=$(TARGET)/debug/souveraine PYTHONPATH=tests/clients python3 -B benches/streams.py --tiny
	SOUVERAINE=$(TARGET)/debug/souveraine PYTHONPATH=tests/clients python3 -B benches/commands.py --tiny
	SOUVERAINE=$(TARGET)/debug/souveraine PYTHONPATH=tests/clients python3 -B benches/watchers.py --tiny
	SOUVERAINE=$(TARGET)/debug/souveraine PYTHONPATH=tests/clients python3 -B benches/sync.py --tiny
	$(if $(HOT_CODE),packaging/hot-code/link.py --tiny $(TARGET)/debug/souveraine)
	$(AS_ROOT) benches/body $(TARGET)/debug/souveraine --tiny
	SOUVERAINE=$(TARGET)/debug/souveraine PYTHONPATH=tests/clients python3 -B benches/recall/measure.py $(EMBEDDER) --tiny
	SOUVERAINE=$(TARGET)/debug/souveraine PYTHONPATH=tests/clients $(TOOLS)/bench/bin/python -B benches/voice.py $(VOICE) --tiny
	PYTHONPATH=tests/desktop python3 -B benches/eval/tiny.py $(TARGET)/debug/souveraine

screenshots:
	@packaging/need $(TO_BUILD)
	cargo build --locked --tests
	$(AS_ROOT) tests/desktop/run $(TARGET)/debug/souveraine -k Portraits
	cp target/screenshots/shell.png target/screenshots/phone.png docs/

# Real llama-server, with a tiny model and two embedding models.
test-live live-tools test-benches bench: export PATH := $(PATH):$(TOOLS)/llama/bin
test-live live-tools: export SOUVERAINE_TEST_MODEL := $(TOOLS)/SmolLM2-135M.gguf
test-live: export SOUVERAINE_RECALL_MODELS := $(RECALL_MODELS)
test-live: live-tools
	cargo build --locked --tests
	$(call GET_EMBEDDER,$(TARGET)/debug/souveraine)
	$(call GET_EMBEDDER,$(TARGET)/debug/souveraine,sentence-transformers/all-MiniLM-L6-v2)
	cargo test --locked --test integration live:: -- --ignored --test-threads 1

llama:
	@packaging/get-llama $(TOOLS)/llama

live-tools: llama
	@packaging/need $(TO_BUILD) curl dbus-daemon venv
	@packaging/small-model/build 135M $(SOUVERAINE_TEST_MODEL)

# To measure recall on LoCoMo too: make bench LOCOMO=FOLDER
bench: build $(TOOLS)/bench/installed llama
	@packaging/need bwrap dbus-daemon git
	@benches/get-released $(TOOLS)
	@benches/get-zeroclaw $(TOOLS)
	@benches/get-openclaw $(TOOLS)
	$(call GET_EMBEDDER,$(TARGET)/release/souveraine)
	benches/peer/run $(TOOLS) $(TARGET)/release/souveraine $(TARGET)/bench $(EMBEDDER)
	SOUVERAINE=$(TARGET)/release/souveraine PYTHONPATH=tests/clients python3 -B benches/streams.py
	SOUVERAINE=$(TARGET)/release/souveraine PYTHONPATH=tests/clients python3 -B benches/commands.py
	SOUVERAINE=$(TARGET)/release/souveraine PYTHONPATH=tests/clients python3 -B benches/sync.py
	$(AS_ROOT) benches/body $(TARGET)/release/souveraine
	SOUVERAINE=$(TARGET)/release/souveraine PYTHONPATH=tests/clients python3 -B benches/recall/measure.py $(EMBEDDER) $(if $(LOCOMO),--locomo $(LOCOMO))
	$(call GET_VOICE,$(TARGET)/release/souveraine,hearing)
	$(call GET_VOICE,$(TARGET)/release/souveraine,speech en_US-ljspeech-medium)
	SOUVERAINE=$(TARGET)/release/souveraine PYTHONPATH=tests/clients $(TOOLS)/bench/bin/python -B benches/voice.py $(VOICE)
	SOUVERAINE=$(TARGET)/release/souveraine PYTHONPATH=tests/clients python3 -B benches/watchers.py

# For another model: make eval MODEL='--url http://127.0.0.1:8080/v1 --model NAME'
# For the requests that are not for tuning: make eval OPTIONS=--held-out
eval: export PATH := $(PATH):$(TOOLS)/llama/bin
eval: build
	@packaging/need bwrap curl dbus-daemon venv
	@$(if $(MODEL),,packaging/get-llama $(TOOLS)/llama && packaging/small-model/build 3B $(TOOLS)/SmolLM3-3B.gguf)
	python3 -B benches/eval/evaluate.py $(PROGRAM) $(or $(MODEL),--gguf $(TOOLS)/SmolLM3-3B.gguf) --output $(TARGET)/eval $(OPTIONS)

lint: $(TOOLS)/python/bin/ruff $(TARGET)/jitter/libjitter.so
	@packaging/need $(TO_BUILD) shellcheck
	cargo fmt --check
	cargo clippy --locked --all-targets -- --deny warnings
	shellcheck $(SCRIPTS)
	$(TOOLS)/python/bin/ruff check --no-cache .
	$(TOOLS)/python/bin/ruff format --no-cache --check .
	$(TOOLS)/python/bin/mypy --strict --cache-dir $(TOOLS)/mypy packaging benches
	$(AS_ROOT) tests/desktop/rig setup
	@# qmllint wrongly takes Quickshell's PanelWindow for uncreatable.
	$(AS_ROOT) tests/desktop/rig run -- qmllint --uncreatable-type disable --max-warnings 0 $(QML)

$(TOOLS)/python/bin/ruff:
	@packaging/need venv
	@echo "Installing the Python packages ruff, mypy, gguf and numpy into $(TOOLS)/python."
	python3 -m venv $(TOOLS)/python
	$(TOOLS)/python/bin/pip install --quiet ruff==0.17.8 mypy==2.5.0 gguf==0.19.0 numpy

$(TOOLS)/clients/installed: tests/clients/requirements.txt
$(TOOLS)/bench/installed: benches/peer/requirements.txt
$(TOOLS)/clients/installed $(TOOLS)/bench/installed:
	@packaging/need venv
	@echo "Installing the Python packages of $< into $(@D)."
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@
