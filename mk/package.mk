# The Debian package and the static commands, both from the objects of the ordinary build. See docs/install.md.

STATIC := $(BUILD)/static
STATIC_COMMANDS := $(COMMANDS:%=$(STATIC)/%)
# packaging/static stands in for whatever would load a shared library. glibc warns of any other such function.
STATIC_REPLACED := dlopen dlsym dlerror getpwnam getpwuid getgrgid getgrouplist compressed_dump_extract
STATIC_LDFLAGS = -static-pie -Wl,--fatal-warnings,--strip-debug $(STATIC_REPLACED:%=-Wl,--wrap=%)
STATIC_LIBS = $(filter-out -lkdumpfile,$(LIBS)) -lcapstone -lsupc++ -lz

.PHONY: deb static check-packages check-fresh-root
deb: all
	$(if $(CROSS_COMPILE),$(error make deb builds for this machine only))
	rm -rf $(BUILD)/deb $(BUILD)/ktrace_*.deb
	@$(MAKE) --silent install PREFIX=/usr SYSCONFDIR=/etc ZSH_COMPLETIONS=/usr/share/zsh/vendor-completions \
		DESTDIR="$(abspath $(BUILD))/deb"
	packaging/make-deb $(BUILD)/deb $(VERSION) $(BUILD)

static: $(STATIC_COMMANDS)

$(STATIC_COMMANDS): $(STATIC)/%: $$(call objects,$$(wildcard src/cmd/$$*/*.c packaging/static/*.c)) $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) $(STATIC_LDFLAGS) -o $@ $^ $(STATIC_LIBS)

# Capstone is large, and only dtrace decodes with it.
$(STATIC)/dtrace: STATIC_LDFLAGS += -Wl,--undefined=cs_open

# deb starts another make, which must not read dependency files that this one is still writing.
check-packages: all static test-programs
	@$(MAKE) --no-print-directory deb
	@BUILD=$(BUILD) tools/check packages

check-fresh-root:
	tools/fresh-root
