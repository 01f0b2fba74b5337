# `make` builds into build/. README.md lists the other targets.
VERSION := 1.0.0
SONAME := libsample.so.1
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
MAKEFLAGS += --no-builtin-rules -j$(shell nproc)

TOOLS := sprec sprep spmerge spdiff spconv spexport
ENGINES := perf $(if $(findstring x86_64,$(shell $(CC) -dumpmachine 2>/dev/null)),ptrace)

# Debian 12's libdwarf has no pkg-config file, and Debian 13's names a folder that is not there.
DWARF_CFLAGS ?= $(shell $(PKG_CONFIG) --cflags libdwarf 2>/dev/null) -I/usr/include/libdwarf
DWARF_LIBS ?= $(shell $(PKG_CONFIG) --libs libdwarf 2>/dev/null || echo -ldwarf)

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wno-format-nonliteral
PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -DSAMPLE_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/gen \
	$(patsubst -I%,-isystem %,$(DWARF_CFLAGS))
COMPILE = $(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE) -pthread -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -pthread -Wl,--as-needed

SHARED_LIBS := -lprotobuf-c -ldeflate -lz
INTERNAL_LIBS := $(DWARF_LIBS) -lelf -liberty -lzstd -llzma $(SHARED_LIBS) -lmd -ldl -lm

sources = $(sort $(wildcard $(addsuffix /*.c,$(1))))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

# The shared library is base/ and profile/. All else reaches the tools through an archive, which
# has its own copy of the helpers that the shared library hides.
SHARED_SOURCES := $(filter-out %/copy.c %/journal.c,$(call sources,libsample/base libsample/profile))
INTERNAL_SOURCES := $(filter-out %/error.c,$(call sources,libsample/base)) \
	$(addprefix libsample/profile/,conventions.c copy.c journal.c wire.c) \
	$(call sources,libsample/analysis libsample/binary libsample/binary/* libsample/trace \
		libsample/record $(addprefix libsample/record/,$(ENGINES)) converters converters/* tools/common)
TOOL_SOURCES := $(call sources,$(addprefix tools/,$(TOOLS)))
SOURCES := $(sort $(SHARED_SOURCES) $(INTERNAL_SOURCES) $(TOOL_SOURCES))

SCHEMA := $(BUILD)/gen/proto/profile.pb-c
SHARED_OBJECTS := $(call objects,$(SHARED_SOURCES)) $(SCHEMA).o
LIBRARY := $(BUILD)/lib/libsample.so
ARCHIVE := $(BUILD)/lib/libsample-internal.a
PROGRAMS := $(addprefix $(BUILD)/bin/,$(TOOLS))

.PHONY: all setup demo clean
.DELETE_ON_ERROR:
.SECONDEXPANSION:

# In `make setup test`, nothing may start before the packages are in.
ifneq ($(and $(filter setup,$(MAKECMDGOALS)),$(filter-out setup,$(MAKECMDGOALS))),)
.PHONY: $(MAKECMDGOALS) after-setup
$(MAKECMDGOALS): after-setup
	@:
after-setup:
	tools/packaging/setup $(filter-out setup,$(MAKECMDGOALS))
	$(MAKE) $(filter-out setup,$(MAKECMDGOALS))
else

all: $(PROGRAMS)

setup:
	tools/packaging/setup

$(SCHEMA).c $(SCHEMA).h &: proto/profile.proto
	@mkdir -p $(BUILD)/gen
	protoc-c --c_out=$(BUILD)/gen $<

$(SCHEMA).o: $(SCHEMA).c
	$(COMPILE) -fPIC -c $< -o $@

$(BUILD)/obj/%.o: %.c Makefile | $(SCHEMA).h
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) $(WARNINGS) -fPIC -fno-semantic-interposition -c $< -o $@

$(BUILD)/obj/converters/html/assets.o: $(wildcard $(addprefix converters/html/*.,html css js))

$(LIBRARY): $(SHARED_OBJECTS) libsample/libsample.map
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(LINK) -shared -Wl,-soname,$(SONAME) -Wl,--version-script=libsample/libsample.map \
		$(SHARED_OBJECTS) $(SHARED_LIBS) -o $@.$(VERSION)
	@ln -sf $(@F).$(VERSION) $(@D)/$(SONAME)
	@ln -sf $(SONAME) $@

$(ARCHIVE): $(call objects,$(INTERNAL_SOURCES)) $(SCHEMA).o
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) qcs $@ $^

# The relative run path serves the build tree and any PREFIX alike.
$(PROGRAMS): $(BUILD)/bin/%: $$(call objects,$$(call sources,tools/$$*)) $(ARCHIVE) $(LIBRARY)
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(LINK) $^ $(INTERNAL_LIBS) -Wl,-rpath,'$$ORIGIN/../lib' -o $@

$(BUILD)/demo/wordfreq: tests/workloads/wordfreq.c
	@mkdir -p $(@D)
	$(CC) -O2 -g $< -o $@

demo: all $(BUILD)/demo/wordfreq
	$(BUILD)/bin/sprec -o $(BUILD)/demo/profile.pb.gz $(BUILD)/demo/wordfreq libsample/base/*.c libsample/profile/*.c
	$(BUILD)/bin/sprep -n 8 $(BUILD)/demo/profile.pb.gz
	$(BUILD)/bin/sprep --source find_word $(BUILD)/demo/profile.pb.gz

clean:
	rm -rf $(BUILD)

include tools/packaging/packaging.mk
include tests/tests.mk
-include $(patsubst %.o,%.d,$(call objects,$(SOURCES)))
endif
