# kreport's page is built into it.

$(BUILD)/obj/src/report/page.o: $(wildcard src/report/page/*)
