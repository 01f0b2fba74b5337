# `make` builds into build/. README.md lists the other targets.
VERSION := 1.2.0
SONAME := libsample.so.1
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
MAKEFLAGS += --no-builtin-rules -j$(shell nproc)

TOOLS := sprec sprep spmerge spdiff spconv spexport spview

# Debian 12's libdwarf has no pkg-config file, and Debian 13's names a folder that is not there.
DWARF_CFLAGS ?= $(shell $(PKG_CONFIG) --cflags libdwarf 2>/dev/null) -I/usr/include/libdwarf
DWARF_LIBS ?= $(shell $(PKG_CONFIG) --libs libdwarf 2>/dev/null || echo -ldwarf)
CURSES_LIBS ?= $(shell $(PKG_CONFIG) --libs ncursesw 2>/dev/null || echo -lncursesw)

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wno-format-nonliteral
PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -DSAMPLE_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/gen \
	$(patsubst -I%,-isystem %,$(DWARF_CFLAGS))
COMPILE = $(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE) -pthread -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -pthread -Wl,--as-needed

FORMAT_LIBS := -lprotobuf-c -ldeflate -lz
TOOLKIT_LIBS := $(DWARF_LIBS) -lelf -liberty $(FORMAT_LIBS) -lzstd -llzma -lmd -lpcre2-8 -ljansson -ldl -lm

sources = $(sort $(wildcard $(addsuffix /*.c,$(1))))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

# The format's objects make up libsample.so, which exports only sample.h and is for users' programs.
# The tools need internal functions too, so they link to the toolkit instead: a private library with
# the same objects and all other shared code. Every other source goes into exactly one binary: the
# library that sprec preloads, the ptrace engine's tracer, or a tool.
FORMAT_SOURCES := $(call sources,libsample/base libsample/profile)
TOOLKIT_SOURCES := $(call sources,$(addprefix libsample/,analysis/* binary binary/* unwind trace trace/* record record/*) \
	converters converters/* converters/*/* tools/common tools/views tools/web)
TOOL_SOURCES := $(call sources,$(addprefix tools/,$(TOOLS)))
PRELOAD_SOURCES := $(call sources,libsample/record/heap/preload)
TRACER_SOURCES := $(call sources,libsample/record/ptrace/tracer)
STUB_SOURCE := libsample/record/heap/stub/empty32.c
SOURCES := $(FORMAT_SOURCES) $(TOOLKIT_SOURCES) $(PRELOAD_SOURCES) $(STUB_SOURCE) $(TRACER_SOURCES) $(TOOL_SOURCES)

SCHEMA := $(BUILD)/gen/proto/profile.pb-c
GENERATED := $(SCHEMA).h $(BUILD)/gen/system_call_names.h
FORMAT_OBJECTS := $(call objects,$(FORMAT_SOURCES)) $(SCHEMA).o
TOOLKIT_OBJECTS := $(FORMAT_OBJECTS) $(call objects,$(TOOLKIT_SOURCES))
LIBRARY := $(BUILD)/lib/libsample.so
TOOLKIT := $(BUILD)/lib/libsample-toolkit-$(VERSION).so
PRELOAD := $(BUILD)/lib/libsample-heap-$(VERSION).so
TRACER := $(BUILD)/lib/libsample-tracer-$(VERSION)
# What glibc's loader may put for $PLATFORM, in 64-bit and in 32-bit processes (record/heap/preloading.h).
PRELOAD_FOLDER := lib/libsample-preload-$(VERSION)
IS_X86 := $(findstring x86_64,$(shell $(CC) -dumpmachine))
PRELOAD_LINKS := $(addprefix $(PRELOAD_FOLDER)/,$(if $(IS_X86),x86_64 haswell xeon_phi,aarch64))
PRELOAD_STUBS := $(addprefix $(PRELOAD_FOLDER)/,$(if $(IS_X86),i586 i686,v7l v8l))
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

all: $(LIBRARY) $(PROGRAMS) $(TRACER) $(PRELOAD) $(addprefix $(BUILD)/,$(PRELOAD_LINKS) $(PRELOAD_STUBS))

setup:
	tools/packaging/setup

$(SCHEMA).c $(SCHEMA).h &: proto/profile.proto
	@mkdir -p $(BUILD)/gen
	protoc-c --c_out=$(BUILD)/gen $<

$(BUILD)/gen/system_call_names.h:
	@mkdir -p $(@D)
	@$(CC) $(CPPFLAGS) -dM -E -include sys/syscall.h -x c /dev/null -o $@.macros
	@sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/[SYS_\1] = "\1",/p' $@.macros | sort > $@

$(SCHEMA).o: $(SCHEMA).c
	$(COMPILE) -fPIC -c $< -o $@

$(BUILD)/obj/%.o: %.c Makefile | $(GENERATED)
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) $(WARNINGS) -fPIC -fno-semantic-interposition -c $< -o $@

$(BUILD)/obj/tools/web/assets.o: $(wildcard $(addprefix tools/web/*.,html css js))

LINK_SHARED = $(LINK) -shared -Wl,-Bsymbolic-functions -Wl,--version-script=$(filter %.map,$^)

$(LIBRARY): $(FORMAT_OBJECTS) libsample/libsample.map
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(LINK_SHARED) -Wl,-soname,$(SONAME) $(FORMAT_OBJECTS) $(FORMAT_LIBS) -o $@.$(VERSION)
	@ln -sf $(@F).$(VERSION) $(@D)/$(SONAME)
	@ln -sf $(SONAME) $@

$(TOOLKIT): $(TOOLKIT_OBJECTS) libsample/toolkit.map
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(LINK_SHARED) -Wl,-soname,$(@F) -Wl,--exclude-libs,ALL -Wl,-rpath,'$$ORIGIN' \
		$(TOOLKIT_OBJECTS) $(TOOLKIT_LIBS) -o $@

# It runs inside other programs' malloc: optimised in any build, with no sanitizer and no lazy binding.
$(call objects,$(PRELOAD_SOURCES)): override SANITIZE := -O2 -fvisibility=hidden -fno-builtin -fasynchronous-unwind-tables \
	-foptimize-sibling-calls

# It starts before any other library's code can confine the process, and writes to its own symbol table.
$(PRELOAD): $(call objects,$(PRELOAD_SOURCES))
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -pthread -Wl,--as-needed -shared -Wl,-z,now,-z,initfirst,-z,separate-code $^ -o $@

$(addprefix $(BUILD)/,$(PRELOAD_LINKS)): | $(PRELOAD)
	@mkdir -p $(@D)
	@ln -sf ../$(notdir $(PRELOAD)) $@

$(call objects,$(STUB_SOURCE)): override SANITIZE := -fno-lto

$(addprefix $(BUILD)/,$(PRELOAD_STUBS)): $(call objects,$(STUB_SOURCE))
	@mkdir -p $(@D)
	@$(shell $(CC) -print-prog-name=objcopy) -O binary -j .library $< $@

$(TRACER): $(call objects,$(TRACER_SOURCES)) $(TOOLKIT)
	@echo "LINK $@"
	@$(LINK) $^ -Wl,-rpath,'$$ORIGIN' -o $@

$(BUILD)/bin/spview: private OWN_LIBS := $(CURSES_LIBS)

# The relative run path serves the build tree and any PREFIX alike.
$(PROGRAMS): $(BUILD)/bin/%: $$(call objects,$$(call sources,tools/$$*)) $(TOOLKIT)
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(LINK) $^ $(OWN_LIBS) -lm -Wl,-rpath,'$$ORIGIN/../lib' -o $@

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
