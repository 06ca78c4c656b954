# Builds the unit tests and the small programs that the other tests trace.

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(sort $(shell find tests/unit -name '*.c')))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/programs/*.c))

# Some of them pass bad arguments on purpose, and the tests name the functions that they call.
$(BUILD)/obj/tests/%.o $(BUILD)/lint/tests/%.passed: HARDENING :=

.PHONY: test-programs unit-tests
test-programs: $(TEST_PROGRAMS)
unit-tests: $(UNIT_TESTS)

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ -lcmocka $(LIBS)

$(TEST_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^

ifeq ($(MACHINE),x86_64)
test-programs: $(BUILD)/tests/programs/calls32

$(BUILD)/tests/programs/calls32: tests/programs/i386/calls32.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(WARNINGS) -O1 -m32 -ffreestanding -nostdlib -static -fno-pic -fno-stack-protector -Wl,-e,start -o $@ $<
endif
