# The D library is included in its object by the assembler, which the compiler's dependency files do not cover.
$(BUILD)/obj/src/d/library.o: $(wildcard src/d/library/*.d)
