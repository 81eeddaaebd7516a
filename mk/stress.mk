# SPDX-License-Identifier: GPL-2.0-only
# The stress tests that need more than the usual rule, the fuzzers, and coverage.

test-all: TEST_PACKAGES += fuzz

WRAPPED = $(shell sed -nE 's/^(FALLIBLE.|[a-z]+ __wrap_)(\w+).*/\2/p' \
		    selftests/stress/failing_libc.h)

$(VARIANTS:=/selftests/stress/fail_calls): %/selftests/stress/fail_calls: \
		selftests/stress/fail_calls.c %/lib/libtdma.a | $(HARNESS)
	$(call step,CC) $(COMPILE_C) $(TEST_FLAGS) $(LDFLAGS) $< $*/lib/libtdma.a -o $@ \
		$(WRAPPED:%=-Wl,--wrap=%)

# Its macro defines functions.
checkpatch/selftests/stress/failing_libc.h: CHECKPATCH_FLAGS += \
	--ignore MULTISTATEMENT_MACRO_USE_DO_WHILE,MACRO_ARG_REUSE

FUZZ_CC ?= clang
FUZZ_COMPILE = $(FUZZ_CC) -std=gnu11 $(TDMA_CPPFLAGS) $(UNIT_FLAGS) $(EXTRA_FLAGS) -O1 -g -pthread \
	       -MMD -MP -MF $@.dep -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_TARGETS := $(patsubst selftests/%.c,build/%,$(wildcard selftests/fuzz/*.c))
EMPTY_HEADERS := $(patsubst %,build/fuzz/empty/linux/%.h,module moduleparam nodemask printk sizes \
		   string)

build/fuzz/obj/%.o: %.c
	$(call step,CC) $(FUZZ_COMPILE) -fsanitize=fuzzer-no-link -c $< -o $@

$(FUZZ_TARGETS): build/fuzz/%: build/fuzz/obj/selftests/fuzz/%.o
	$(call step,LD) $(FUZZ_COMPILE) -fsanitize=fuzzer $(filter %.o,$^) -o $@

build/fuzz/heap build/fuzz/options: $(LIB_SOURCES:%.c=build/fuzz/obj/%.o)
build/fuzz/trace: $(patsubst %,build/fuzz/obj/selftests/bench/%.o,csv trace)
build/fuzz/text: $(patsubst %,build/fuzz/obj/userlib/tools/%.o,export text)

FUZZ_PARAMS := build/fuzz/obj/selftests/fuzz/params.o tidy/selftests/fuzz/params.c
$(FUZZ_PARAMS): EXTRA_FLAGS += $(SHIM_FLAGS) -Ibuild/fuzz/empty
$(FUZZ_PARAMS): | $(EMPTY_HEADERS)

$(EMPTY_HEADERS):
	@mkdir -p $(@D) && touch $@

# The debug kernel counts the lines that a module runs, if it is built for that.
ifeq ($(KERNEL),debug)
export GCOV_PROFILE := y
endif

COUNTING_OBJECTS := $(LIB_SOURCES:userlib/src/%.c=build/coverage/obj/%.o)

build/coverage/obj/%.o: userlib/src/%.c
	$(call step,CC) $(COMPILE_C) -Iuserlib/src -O1 --coverage -fPIC -fvisibility=hidden -c $< -o $@

# The version script is opened up, so that this library's _exit() is the one that tests find.
build/coverage/$(LIB_SONAME): selftests/stress/save_counts.c $(COUNTING_OBJECTS)
	@sed '/local:/,/\*;/d' userlib/libtdma.map >$@.map
	$(call step,LD) $(CC) -shared -fPIC -pthread $^ -lgcov -o $@ \
		-Wl,-soname,$(LIB_SONAME),--version-script=$@.map,-z,nodelete

build/coverage/fail_calls: selftests/stress/fail_calls.c selftests/stress/save_counts.c \
		$(COUNTING_OBJECTS) | $(HARNESS)
	$(call step,CC) $(COMPILE_C) $(TEST_FLAGS) $(filter %.c %.o,$^) -o $@ -lgcov \
		$(WRAPPED:%=-Wl,--wrap=%)

.PHONY: fuzz coverage
fuzz: ## Run libFuzzer on the heap and on each parser (SECONDS=60 for each; TARGETS='heap ...')
	@scripts/install-packages build fuzz
	@selftests/fuzz/run.sh $(or $(SECONDS),60) $(TARGETS)

coverage: ## Measure which lines of the module and the library the tests run
	@scripts/install-packages $(TEST_PACKAGES) vm
	+@$(MAKE) -s $(PARALLEL) build/coverage/$(LIB_SONAME) build/coverage/fail_calls
	@selftests/stress/coverage -j$(JOBS)
