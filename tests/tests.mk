# Tests and checks. The Makefile includes this.

PYTEST ?= pytest-3
# A background job ignores SIGINT, and the programs under test would inherit that.
run_pytest = env --default-signal SAMPLE_BUILD=$(abspath $(BUILD)) MAKEFLAGS= $(PYTEST) $(PYTEST_FLAGS)
SIMULATOR_SOURCES := $(filter-out %_test.c,$(call sources,tests/sim))
UNIT_SOURCES := $(call sources,tests/unit tests/sim)
CHECKED_FILES = $(shell find libsample converters tools tests \( -name node_modules -o -name .python -o -name .geckodriver \) -prune -o \( -name "*.[ch]" -o -name "*.cc" \) -print)
BIOME := tests/node_modules/.bin/biome
PAGE_FILES := --config-path=.biome.json $(wildcard tools/web/*.js tools/web/*.css)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PRECIOUS: $(BUILD)/obj/%.o
.PHONY: fuzz soak soak-conclusions bench test-aarch64 test-kernels test-suites test-newer-libraries test-debian13 test test-live test-peers test-cli test-cli-waiting test-cli-rest test-unit pytest sanitize sanitize-memory sanitize-readers sanitize-threads format check-format check-types lint

$(BUILD)/obj/tests/%.o: WARNINGS := -Wall
# To optimise them would take far longer than they run.
$(BUILD)/obj/tests/unit/%.o: CFLAGS += -O0

# The library's objects are linked in, so that --wrap reaches its allocations.
$(BUILD)/unit-tests: $(call objects,$(UNIT_SOURCES) $(filter-out %/main.c,$(TRACER_SOURCES))) $(TOOLKIT_OBJECTS)
	@echo "LINK $@"
	@$(LINK) $^ -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc -lcriterion $(TOOLKIT_LIBS) -o $@

test: test-unit test-cli

test-unit: $(BUILD)/unit-tests
	$< $(UNIT_FLAGS)

# Two halves that run side by side: the tests that mostly wait for a recording, and the rest.
WAITING_TESTS := $(patsubst %,tests/cli/test_%.py,harmless heap heap_allocators heap_confined job_control locks outcomes \
	privacy record shared_output sprec_files sprec_requests)
test-cli: test-cli-waiting test-cli-rest

test-cli-waiting: all $(BUILD)/simulate
	$(run_pytest) $(WAITING_TESTS)

test-cli-rest: all $(BUILD)/simulate
	$(run_pytest) $(addprefix --ignore=,$(WAITING_TESTS)) tests/cli

test-live test-peers: test-%: all $(BUILD)/simulate
	$(run_pytest) -n 3 -m 'not timed' tests/$*
	$(run_pytest) -m timed tests/$*

# Timed tests need the machine, so tiers that are named together take turns.
test-live: | $(filter test,$(MAKECMDGOALS))
test-peers: | $(filter test test-live,$(MAKECMDGOALS))

# Any files or single tests, named in TESTS.
pytest: all $(BUILD)/simulate
	$(run_pytest) $(TESTS)

RECORDINGS := tests/live/sanitized_recordings.py
# Those left out record, cap memory, look at a build itself, or repeat the unit tests' statistics.
TOOL_TESTS := $(filter-out $(WAITING_TESTS) $(patsubst %,tests/cli/test_%.py,conclusions contract gate hostile layers),$(wildcard tests/cli/test_*.py))
# Those that parse other programs' files.
READER_TESTS := $(wildcard $(patsubst %,tests/cli/test_%.py,binaries callgrind crashing_libraries debug_* elf_layouts gmon \
	gperftools *_tables json_formats legacy massif perf_* pprof_dialect stacks text_formats))

# A finding ends the process with a status that no test expects.
sanitize-memory sanitize-readers: export ASAN_OPTIONS := exitcode=86
sanitize-memory sanitize-readers: export UBSAN_OPTIONS := exitcode=86:print_stacktrace=1
sanitize-threads: export TSAN_OPTIONS := exitcode=86:halt_on_error=1
sanitize: sanitize-memory sanitize-threads

# The part that fits into CI. The simulated histories are slow, as they repeat for their statistics.
sanitize-readers: TOOL_TESTS := $(READER_TESTS)
sanitize-readers: UNIT_FLAGS := --filter "!(history)/*"

sanitize-memory sanitize-readers:
	$(MAKE) BUILD=$(BUILD)/asan CFLAGS='-O1 -g1' SANITIZE='$(SANITIZERS)' UNIT_FLAGS='$(UNIT_FLAGS)' \
		TESTS='-n 3 -k "not ten_thousand" $(RECORDINGS) $(TOOL_TESTS)' test-unit pytest

sanitize-threads:
	$(MAKE) BUILD=$(BUILD)/tsan CFLAGS='-O0 -g1' SANITIZE=-fsanitize=thread TESTS='-n 2 $(RECORDINGS)' pytest

$(BUILD)/unwind-self: $(call objects,tests/platforms/unwind_self.c) $(TOOLKIT)
	@$(LINK) $^ -lm -Wl,-rpath,'$$ORIGIN/lib' -o $@

$(BUILD)/generate: $(call objects,tests/bench/generate.c) $(TOOLKIT)
	@$(LINK) $^ -lm -Wl,-rpath,'$$ORIGIN/lib' -o $@

$(BUILD)/simulate: $(call objects,$(SIMULATOR_SOURCES) tests/sim/simulate/main.c) $(TOOLKIT)
	@echo "LINK $@"
	@$(LINK) $^ -lm -Wl,-rpath,'$$ORIGIN/lib' -o $@

FUZZ_SECONDS ?= 600

$(BUILD)/fuzz-%: $(BUILD)/obj/tests/fuzz/%.o $(TOOLKIT_OBJECTS)
	@$(LINK) -fsanitize=fuzzer $^ $(TOOLKIT_LIBS) -o $@

fuzz:
	$(MAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' SANITIZE='$(SANITIZERS) -fsanitize=fuzzer-no-link' \
		$(BUILD)/fuzz/fuzz-formats $(BUILD)/fuzz/fuzz-elf
	tests/fuzz/run $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ)

SOAK_SECONDS ?= 600

soak: all
	python3 tests/soak/soak.py $(BUILD) $(SOAK_FLAGS) $(if $(SOAK_SEEDS),--seeds $(SOAK_SEEDS),--seconds $(SOAK_SECONDS))

soak-conclusions: all $(BUILD)/simulate
	python3 tests/soak/conclusions.py $(BUILD) $(SOAK_FLAGS)

bench: all $(BUILD)/generate $(BUILD)/simulate
	python3 tests/bench/bench.py $(BUILD) $(BENCH)

test-aarch64:
	+tests/platforms/aarch64 $(abspath $(BUILD))/aarch64

test-kernels: export AARCH64_OPTIMIZATION := -O1
test-kernels: all test-aarch64
	tests/platforms/kernels $(abspath $(BUILD))/kernels
	$(run_pytest) -n 2 --dist loadgroup tests/live/other_kernels.py

test-suites: all
	$(run_pytest) -n 2 --dist loadgroup tests/peers/real_suites.py

test-newer-libraries:
	+tests/platforms/newer-libraries $(abspath $(BUILD))/newer-libraries

test-debian13: dist
	MAKEFLAGS= tests/platforms/debian13 $(abspath $(BUILD))/$(NAME).tar.gz

format:
	clang-format -i $(CHECKED_FILES)
	$(BIOME) format --write $(PAGE_FILES)

check-format:
	clang-format --dry-run -Werror $(CHECKED_FILES)
	$(BIOME) format $(PAGE_FILES)

check-types: $(GENERATED)
	printf '%s\n' $(SOURCES) | xargs -P $(shell nproc) -n 8 $(CC) $(PROJECT_FLAGS) $(WARNINGS) -Werror -fsyntax-only
	mypy --strict --cache-dir=$(BUILD)/mypy tests/support/browsers.py tests/bench tests/soak

lint: $(GENERATED)
	printf '%s\n' $(filter %.c,$(CHECKED_FILES)) | xargs -P $(shell nproc) -I{} \
		clang-tidy --quiet {} -- $(PROJECT_FLAGS)
	printf '%s\n' $(filter %.cc,$(CHECKED_FILES)) | xargs -r -P $(shell nproc) -I{} \
		clang-tidy --quiet {} -- -std=c++17 -fsized-deallocation
	$(BIOME) lint --error-on-warnings $(PAGE_FILES)
	shellcheck $(shell grep -rlE --exclude-dir=node_modules --exclude-dir=.python --exclude-dir=.geckodriver '^#!/(usr/bin/env ba|bin/)sh' .ci tools tests)

-include $(wildcard $(BUILD)/obj/tests/*/*.d $(BUILD)/obj/tests/*/*/*.d)
