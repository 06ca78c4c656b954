# The long runs. `make check` has a short one of each, and docs/testing.md describes them.

SOAK_SECONDS ?= 600
KILLS ?= 200
KILLED ?= $(COMMANDS)

.PHONY: soak check-kills
soak: all test-programs
	@BUILD=$(BUILD) python3 -B tests/stress/soak.py $(SOAK_SECONDS)

check-kills: all test-programs
	@for command in $(KILLED); do BUILD=$(BUILD) python3 -B tests/stress/kills.py $$command $(KILLS) $(SEED) || exit; done
