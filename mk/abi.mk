# The build stops if a number or an offset in src/abi disagrees with the kernel's headers.

all: $(BUILD)/obj/abi.checked

$(BUILD)/obj/abi.checked: tools/abi-check $(shell find src/abi -type f)
	@mkdir -p $(@D)
	tools/abi-check $(CC) $(CPPFLAGS) >$@
