# The programs whose stacks the tests take.

$(BUILD)/obj/tests/programs/probed.o $(BUILD)/obj/tests/programs/web_server.o: ALL_CFLAGS += -O2 -fno-omit-frame-pointer
