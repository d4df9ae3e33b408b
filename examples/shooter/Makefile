# `make run` builds the library and the engine, and plays. Needs Debian's libsdl2-dev.

ROOT := $(abspath ../..)
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),$(ROOT)/target))
# Set LIBRARY to link one that is built already.
LIBRARY := $(TARGET)/release/libperilune.a
PROGRAM := $(TARGET)/shooter
CFLAGS ?= -O2 -Wall -Wextra

$(PROGRAM): $(wildcard engine/*) $(LIBRARY)
	$(CC) -std=c11 $(CFLAGS) -I$(ROOT)/src/capi/include -DDEFAULT_SCRIPT='"$(CURDIR)/game/main.lua"' \
		engine/*.c $(LIBRARY) $(shell pkg-config --cflags --libs sdl2 zlib) -lm -ldl -lpthread -o $@

ifeq ($(origin LIBRARY),file)
$(LIBRARY): ask-cargo
	cd $(ROOT) && cargo rustc --release --lib --features capi --crate-type staticlib --target-dir $(TARGET)
	$(ROOT)/src/capi/seal.sh $@
endif

run: $(PROGRAM)
	$(PROGRAM)

.PHONY: ask-cargo run
