# Cross builds, and the files that the guests run.

HOST_MACHINE := $(shell uname -m)
GUESTS ?= 6.1-x86_64 6.12-x86_64 6.1-aarch64
FOREIGN_BUILD_x86_64 := $(BUILD)/amd64
FOREIGN_BUILD_aarch64 := $(BUILD)/arm64
machine_of = $(lastword $(subst -, ,$(1)))
build_for = $(if $(filter $(1),$(HOST_MACHINE)),$(BUILD),$(FOREIGN_BUILD_$(1)))
cross_compile_for = $(if $(filter $(1),$(HOST_MACHINE)),,$(1)-linux-gnu-)

# A cross build links against the guests' libraries, unless SYSROOT names others.
ifneq ($(and $(CROSS_COMPILE),$(MACHINE)),)
ifndef SYSROOT
SYSROOT := $(shell tools/guest-cache root $(MACHINE))/tree
endif
ALL_CFLAGS += --sysroot=$(SYSROOT)
endif

.PHONY: check-guests guest-programs-x86_64 guest-programs-aarch64
check-guests: all test-programs $(GUESTS:%=guest-files-%)
	@BUILD=$(BUILD) tools/check guests $(GUESTS)

guest-files-%: guest-programs-$$(call machine_of,$$*)
	@tools/guest-cache root $(call machine_of,$*) >/dev/null
	@BUILD=$(BUILD) tools/guest-modules $*

guest-programs-$(HOST_MACHINE): all test-programs

$(filter-out %-$(HOST_MACHINE),guest-programs-x86_64 guest-programs-aarch64): guest-programs-%:
	@$(MAKE) --no-print-directory CROSS_COMPILE=$(call cross_compile_for,$*) BUILD=$(call build_for,$*) all test-programs
