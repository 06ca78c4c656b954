# `make install` and `make uninstall` honour PREFIX and DESTDIR. Another file adds to it with `install: install-SOMETHING`.

PREFIX ?= /usr/local
BASH_COMPLETIONS ?= $(PREFIX)/share/bash-completion/completions
ZSH_COMPLETIONS ?= $(PREFIX)/share/zsh/site-functions
# SystemTap owns the name dtrace in bin.
ADMINISTRATOR_COMMANDS := $(filter dtrace lkst,$(COMMANDS))

.PHONY: install uninstall
install: all
	for name in $(filter-out $(ADMINISTRATOR_COMMANDS),$(COMMANDS)); do \
		install -D $(BUILD)/$$name "$(DESTDIR)$(PREFIX)/bin/$$name" || exit; done
	for name in $(ADMINISTRATOR_COMMANDS); do install -D $(BUILD)/$$name "$(DESTDIR)$(PREFIX)/sbin/$$name" || exit; done
	for page in $(notdir $(wildcard man/*.[1-9])); do \
		install -D -m 644 man/$$page "$(DESTDIR)$(PREFIX)/share/man/man$${page##*.}/$$page" || exit; done
	for header in $(wildcard include/*.h include/*/*.h); do \
		install -D -m 644 $$header "$(DESTDIR)$(PREFIX)/$$header" || exit; done
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/ktrace/docs" docs/*
	install -D -t "$(DESTDIR)$(PREFIX)/share/doc/ktrace/examples" examples/*
	install -m 644 README.md CONTRIBUTING.md LICENSE "$(DESTDIR)$(PREFIX)/share/doc/ktrace"
	install -D -m 644 completions/ktrace.zsh "$(DESTDIR)$(ZSH_COMPLETIONS)/_ktrace"
	install -D -m 644 completions/ktrace.bash "$(DESTDIR)$(BASH_COMPLETIONS)/ktrace"
	for name in $(filter-out ktrace,$(COMMANDS)); do ln -sf ktrace "$(DESTDIR)$(BASH_COMPLETIONS)/$$name" || exit; done

# It removes the files that install makes in an empty folder, and those folders that are ours alone. lkst.conf stays.
uninstall: all
	stage=$$(mktemp -d) && trap 'rm -rf "$$stage"' EXIT && $(MAKE) --silent install DESTDIR="$$stage" && \
		find "$$stage" ! -type d ! -name lkst.conf -printf '/%P\n' | \
		while IFS= read -r path; do rm -f "$(DESTDIR)$$path" || exit; done
	for folder in include/ktrace share/doc/ktrace share/dtrace; do \
		test ! -d "$(DESTDIR)$(PREFIX)/$$folder" || find "$(DESTDIR)$(PREFIX)/$$folder" -type d -empty -delete || exit; done
