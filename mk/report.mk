# kreport's page is built into it, and its benchmark has a tool.

$(BUILD)/obj/src/report/page.o: $(wildcard src/report/page/*)

bench: $(BUILD)/bench/repeat

$(BUILD)/bench/repeat: $(BUILD)/obj/bench/lib/repeat.o $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)
