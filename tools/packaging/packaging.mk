# Installing and packaging. The Makefile includes this.

PREFIX ?= /usr/local
NAME := libsample-$(VERSION)
MAN_PAGES := $(patsubst %,$(BUILD)/man/%.1,$(TOOLS))
ROOT = $(DESTDIR)$(PREFIX)
ZSH_FOLDER := $(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)

.PHONY: install uninstall dist deb

# Man pages and completions come from --help, so they cannot go out of date.
$(BUILD)/man/%.1: $(BUILD)/bin/% tools/packaging/man-page
	@mkdir -p $(@D)
	@$< --help | tools/packaging/man-page $* $(VERSION) >$@

$(BUILD)/completion/%.bash: $(BUILD)/bin/% tools/packaging/completion
	@mkdir -p $(@D)
	@$< --help | tools/packaging/completion bash $* >$@

$(BUILD)/completion/%.zsh: $(BUILD)/bin/% tools/packaging/completion
	@mkdir -p $(@D)
	@$< --help | tools/packaging/completion zsh $* >$@

# Each entry is SOURCE:DESTINATION.
INSTALLED_PROGRAMS := $(foreach tool,$(TOOLS),$(BUILD)/bin/$(tool):bin/$(tool)) $(TRACER):lib/$(notdir $(TRACER))
INSTALLED_DATA := $(LIBRARY).$(VERSION):lib/libsample.so.$(VERSION) $(TOOLKIT):lib/$(notdir $(TOOLKIT)) \
	$(PRELOAD):lib/$(notdir $(PRELOAD)) $(foreach stub,$(PRELOAD_STUBS),$(BUILD)/$(stub):$(stub)) \
	libsample/sample.h:include/libsample/sample.h proto/profile.proto:share/libsample/profile.proto \
	$(foreach page,README.md $(wildcard specs/*),$(page):share/doc/libsample/$(page)) \
	$(foreach tool,$(TOOLS),$(BUILD)/man/$(tool).1:share/man/man1/$(tool).1 \
		$(BUILD)/completion/$(tool).bash:share/bash-completion/completions/$(tool) \
		$(BUILD)/completion/$(tool).zsh:share/zsh/$(ZSH_FOLDER)/_$(tool))
INSTALLED_OTHERS := lib/$(SONAME) lib/libsample.so lib/pkgconfig/libsample.pc $(PRELOAD_LINKS)

install: all $(MAN_PAGES) $(foreach shell,bash zsh,$(patsubst %,$(BUILD)/completion/%.$(shell),$(TOOLS)))
	@set -e; for entry in $(INSTALLED_PROGRAMS); do install -D -m 755 "$${entry%%:*}" "$(ROOT)/$${entry#*:}"; done
	@set -e; for entry in $(INSTALLED_DATA); do install -D -m 644 "$${entry%%:*}" "$(ROOT)/$${entry#*:}"; done
	@ln -sf libsample.so.$(VERSION) "$(ROOT)/lib/$(SONAME)"
	@ln -sf $(SONAME) "$(ROOT)/lib/libsample.so"
	@set -e; for link in $(PRELOAD_LINKS); do ln -sf ../$(notdir $(PRELOAD)) "$(ROOT)/$$link"; done
	@install -d "$(ROOT)/lib/pkgconfig"
	@sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' tools/packaging/libsample.pc.in >"$(ROOT)/lib/pkgconfig/libsample.pc"
	@echo "installed in $(ROOT)"

uninstall:
	@for entry in $(INSTALLED_PROGRAMS) $(INSTALLED_DATA) $(INSTALLED_OTHERS); do rm -f "$(ROOT)/$${entry#*:}"; done
	@for folder in $(PRELOAD_FOLDER) include/libsample share/libsample share/doc/libsample/specs share/doc/libsample; do \
		[ ! -d "$(ROOT)/$$folder" ] || rmdir --ignore-fail-on-non-empty "$(ROOT)/$$folder"; done

dist:
	@mkdir -p $(BUILD)
	tar -czf $(BUILD)/$(NAME).tar.gz --transform 's|^|$(NAME)/|S' --sort=name --owner=0 --group=0 \
		--exclude=node_modules --exclude=.python --exclude=.geckodriver --exclude=__pycache__ .biome.json .ci .clang-format .clang-tidy .gitignore \
		Makefile README.md converters libsample proto specs tests tools

deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(abspath $(BUILD))/deb/debian/libsample PREFIX=/usr
	tools/packaging/make-deb $(BUILD)/deb $(VERSION)
