# Builds every command into $(BUILD). The other targets (setup, check, lint, bench, install) are in mk/.

VERSION := 0.1.0
BUILD ?= build
CROSS_COMPILE ?=

ifeq ($(origin CC),default)
CC := $(CROSS_COMPILE)gcc
endif
ifeq ($(origin AR),default)
AR := $(CROSS_COMPILE)ar
endif
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)

MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
ARCH_FLAGS := -DARCH_HEADER='"abi/arch/$(MACHINE).h"'
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers \
	$(if $(WERROR),-Werror)
HARDENING := -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection
CFLAGS ?= -O2 -g $(HARDENING)
ALL_CPPFLAGS = -D_GNU_SOURCE -DVERSION='"$(VERSION)"' $(ARCH_FLAGS) -Isrc -Iinclude -isystem $(BUILD)/gen $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread -ffunction-sections -fdata-sections $(WARNINGS) $(CFLAGS)
ALL_LDFLAGS = -pthread -Wl,--as-needed,--gc-sections,-z,relro,-z,now $(LDFLAGS)
# With --as-needed a command depends only on the libraries that it calls.
LIBS = -lbpf -ldw -lelf -lzstd -lm
BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -ffreestanding -Wall -Wextra -Wno-unused-parameter \
	-Wno-missing-field-initializers \
	$(if $(WERROR),-Werror) $(ARCH_FLAGS) -Isrc -idirafter /usr/include/$(shell $(CLANG) -print-multiarch 2>/dev/null)

SOURCES := $(sort $(shell find src -name '*.c' ! -name '*.bpf.c'))
BPF_SOURCES := $(sort $(shell find src -name '*.bpf.c'))
COMMANDS := $(patsubst src/cmd/%/main.c,%,$(wildcard src/cmd/*/main.c))
# dtrace is a port of its own, which CONTRIBUTING.md describes.
COMMANDS := $(filter-out $(if $(wildcard src/d/library/$(MACHINE).d),,dtrace),$(COMMANDS))
LIBRARY_SOURCES := $(filter-out $(wildcard src/cmd/*/*.c),$(SOURCES))
LIBRARY := $(BUILD)/obj/libtrace.a
SKELETONS := $(BPF_SOURCES:src/%.bpf.c=$(BUILD)/gen/%.skel.h)
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
.PHONY: all clean

all: $(COMMANDS:%=$(BUILD)/%) $(LIBRARY)

include $(sort $(wildcard mk/*.mk))

$(COMMANDS:%=$(BUILD)/%): $(BUILD)/%: $$(call objects,$$(wildcard src/cmd/$$*/*.c)) $(LIBRARY)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

$(LIBRARY): $(call objects,$(LIBRARY_SOURCES))
	@rm -f $@
	@$(AR) rcsTP $@ $^

$(BUILD)/obj/%.o: %.c | $(SKELETONS)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/obj/%.bpf.o: src/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

# Linking the object drops its DWARF and keeps its BTF.
$(BUILD)/gen/%.skel.h: $(BUILD)/obj/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $(<:.o=.linked) $<
	$(BPFTOOL) gen skeleton $(<:.o=.linked) name $(notdir $*)_bpf >$@

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
