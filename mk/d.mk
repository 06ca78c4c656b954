# The D library is included in its object by the assembler, which the compiler's dependency files do not cover.
$(BUILD)/obj/src/d/library.o: $(wildcard src/d/library/*.d)

# The installed files are for reading. dtrace knows them by their first line, so that -L cannot bring in a second or a
# stale library.
D_LIBRARY := $(filter-out %/aarch64.d %/x86_64.d,$(wildcard src/d/library/*.d)) src/d/library/$(MACHINE).d

.PHONY: install-d-library
install: install-d-library
install-d-library:
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/dtrace/library" $(D_LIBRARY)
	sed -i '1i /* Built into dtrace. This copy is for reading: dtrace -L skips a file that begins with this line. */' \
		$(D_LIBRARY:src/d/%="$(DESTDIR)$(PREFIX)/share/dtrace/%")
