# SPDX-License-Identifier: GPL-2.0-only
# Running the tests, and building their programs. Documentation/testing.md describes them.

# --- Running ---

TEST_PACKAGES := build test abi devices install-test tools tools-test
OWN_KERNEL := $(filter host,$(KERNEL))$(findstring /,$(KERNEL))
KERNEL_SETTING = $(if $(OWN_KERNEL),TDMA_KERNEL='$(KERNEL)',$(error KERNEL=$(KERNEL) is neither \
		 host nor a path with a / in it; to choose among the tests' kernels, use ONLY=))
RUN_TESTS = set -f; $(if $(KERNEL),$(KERNEL_SETTING)) selftests/run-tests -j$(JOBS)

.PHONY: test test-all test-host demo
test: ## Run the native tests and the guests' (ONLY='6.1 kmod/*' for some; KERNEL=host for this machine's kernel)
	@scripts/install-packages $(TEST_PACKAGES) vm
	@$(RUN_TESTS) $(ONLY)

test-all: ## The same, and the long runs
	@scripts/install-packages $(TEST_PACKAGES) vm fuzz
	@$(RUN_TESTS) --all $(ONLY)

test-host: ## Run the selftests on this machine's loaded module, as root
	@scripts/install-packages build test devices tools
	@$(RUN_TESTS) --host $(ONLY)

demo: ## Boot a guest and have emulated devices use tdma's buffers (KERNEL=6.1, host or an image's path)
	@selftests/vm/run $(if $(KERNEL),--kernel '$(KERNEL)') -- build/examples/demo

# --- What selftests/run-tests and selftests/vm/run build first ---

.PHONY: test-deps cross-deps guest-modules
HARNESS := build/kernel-tools/kselftest_harness.h

# Before any test runs. The harness comes first, so that its absence shows at once.
test-deps: $(HARNESS) lib examples $(CXX_EXAMPLES) tools cuda man build/testrun/reap

# The same for the arm64 and i386 guests: the part that a cross compiler can build.
cross-deps: lib examples $(CXX_EXAMPLES) tools build/testrun/reap

# needs/FOLDER/NAME is built only if that program is going to run. Most need nothing.
needs/%: ;

# What a guest may load: the module and the selftests' own drivers.
guest-modules: kmod
	+@$(foreach kbuild,$(wildcard selftests/*/Kbuild),$(call build_module,$(kbuild:/Kbuild=)) &&) :

build/testrun/reap build/vm/count-pages: build/%: selftests/%.c
	$(call step,CC) $(COMPILE_C) $(LDFLAGS) $< -o $@

needs/tools/formats: build/promtool
build/promtool:
	@mkdir -p build; folder=$$(scripts/fetch-tool promtool) && ln -sf "$$folder/promtool" $@

$(HARNESS):
	@mkdir -p build; tools=$$(scripts/fetch-tool kernel-tools) && ln -sfn "$$tools" $(@D)

# --- Test programs: selftests/FOLDER/NAME.c becomes VARIANT/selftests/FOLDER/NAME ---
# Those in kmod/ and lib/ have the next section's rules instead.

TEST_FLAGS := -isystem build/kernel-tools -Iselftests/include -iquote userlib/examples
UNIT_FLAGS := -Iuserlib/src -Ikmod
# Only tests of the module's code see the stand-ins for kernel headers.
SHIM_FLAGS := -Iselftests/unit/shim
SHIM_TESTS := selftests/unit/buddy%
# The harness's macros take four times as long to compile with optimisation, and the work is done
# in the library or the kernel.
QUICK_FLAGS := -O0 $(TEST_FLAGS)

define selftest_rules
$(1)/selftests/unit/%: selftests/unit/%.c | $(HARNESS)
	$$(call step,CC) $$(COMPILE_C) $(TEST_FLAGS) $(UNIT_FLAGS) \
		$$(if $$(filter $(SHIM_TESTS),$$<),$(SHIM_FLAGS)) $$(LDFLAGS) $$< -o $$@ \
		$$(filter %.o %.a,$$^) $$(LDLIBS)

$(1)/selftests/%: selftests/%.c $(1)/lib/libtdma.so | $(HARNESS)
	$$(call step,CC) $$(COMPILE_C) $(QUICK_FLAGS) $$(LDFLAGS) $$< -o $$@ \
		$$(call link_libtdma,../../lib) $$(LDLIBS)

$(1)/selftests/%: selftests/%.cpp $(1)/lib/libtdma.so | $(HARNESS)
	$$(call step,CXX) $$(COMPILE_CXX) $(QUICK_FLAGS) $$(LDFLAGS) $$< -o $$@ \
		$$(call link_libtdma,../../lib) $$(LDLIBS)
endef
$(foreach variant,$(VARIANTS),$(eval $(call selftest_rules,$(variant))))

# Unit tests link the whole library, except the arena's, which proves that it needs no higher layer.
UNIT_TESTS := $(basename $(wildcard selftests/unit/*.c))
ARENA_LAYERS := arena backend heap base
define unit_test_links
$(addprefix $(1)/,$(filter-out %/arena,$(UNIT_TESTS))): $(1)/lib/libtdma.a
$(1)/selftests/unit/arena: $(filter $(foreach layer,$(ARENA_LAYERS),$(1)/obj/lib/$(layer)/%),$(call lib_objects,$(1)))
endef
$(foreach variant,$(VARIANTS),$(eval $(call unit_test_links,$(variant))))

WRAP_MALLOC := -Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc
%/selftests/unit/allocator: private LDLIBS += $(WRAP_MALLOC)
%/selftests/unit/arena: private LDLIBS += $(WRAP_MALLOC)
%/selftests/unit/bench_measure: private LDLIBS += -lm
%/selftests/devices/disk: private LDLIBS += -luring
%/selftests/devices/rdma: private LDLIBS += -libverbs
%/selftests/devices/scattered: private LDLIBS += -libverbs
%/selftests/devices/shared: private LDLIBS += -libverbs

# The compiler must neither drop these tests' allocations, nor object to the impossible ones.
build/selftests/preload/%: private EXTRA_FLAGS += -fno-builtin -Wno-alloc-size-larger-than
needs/preload/run: build/selftests/preload/fork
needs/preload/programs: packages-preload-test $(addprefix build/selftests/preload/,calls fork)

needs/distros/head-page: $(addprefix build/selftests/kmod/,window assumptions lifetime idle races \
			 file_map file_races scattered load pool_admin pool_races)

needs/files/fio needs/files/numpy needs/files/stress-ng: packages-files-test

# The libc functions that stress/fail_calls can make fail.
WRAPPED = $(shell sed -nE 's/^(FALLIBLE.|[a-z]+ __wrap_)(\w+).*/\2/p' \
		    selftests/stress/failing_libc.h)

$(VARIANTS:=/selftests/stress/fail_calls): %/selftests/stress/fail_calls: \
		selftests/stress/fail_calls.c %/lib/libtdma.a | $(HARNESS)
	$(call step,CC) $(COMPILE_C) $(TEST_FLAGS) $(LDFLAGS) $< $*/lib/libtdma.a -o $@ \
		$(WRAPPED:%=-Wl,--wrap=%)

# --- The DPDK example, built with the part of DPDK that is unpacked in the cache ---

DPDK := build/dpdk/root
DPDK_LIBDIR := $(DPDK)/usr/lib/x86_64-linux-gnu
DPDK_FLAGS := -march=corei7 -include rte_config.h \
	      $(addprefix -isystem $(DPDK)/usr/include,/ /dpdk /x86_64-linux-gnu/dpdk)

$(DPDK):
	@mkdir -p $(@D); folder=$$(scripts/fetch-tool dpdk) && ln -sfn "$$folder" $@

# An installed DPDK would load the ring driver itself. The older kind of rpath also serves the
# libraries that DPDK's own need.
build/dpdk/example: userlib/examples/dpdk.c build/lib/libtdma.so | $(DPDK)
	$(call step,CC) $(COMPILE_C) $(DPDK_FLAGS) $(LDFLAGS) $< -o $@ $(call link_libtdma,../lib) \
		-L$(DPDK_LIBDIR) -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../../$(DPDK_LIBDIR)' \
		-Wl,-rpath-link,$(DPDK_LIBDIR),--no-as-needed \
		$(addprefix -lrte_,eal mbuf mempool mempool_ring)

needs/devices/dpdk: build/dpdk/example

# --- The kselftests: selftests/kmod and selftests/lib, each built by its own Makefile ---

KSELFTEST_SUITES := kmod lib
KSELFTEST_STAGE := build/kselftest

# $(call kselftests,VARIANT,SUITE): that suite's programs.
kselftests = $(addprefix $(1)/,$(basename $(wildcard selftests/$(2)/*.c selftests/$(2)/*.cpp)))

# $(call from_suite,PATH): PATH as a suite's Makefile must name it. lib.mk cannot handle spaces,
# which an absolute path may have.
from_suite = $(shell realpath -m --relative-to=selftests/kmod $(1))

# $(call make_suite,FOLDER): run the Makefile of the suite whose programs go to FOLDER.
make_suite = $(MAKE) $(if $(filter 1,$(V)),,-s) -C selftests/$(notdir $(1)) \
	     OUTPUT=$(call from_suite,$(1)) CC='$(CC)' CXX='$(CXX)' \
	     USERCFLAGS='$(WARNINGS) $(SANITIZE)'

KSELFTESTS := $(foreach variant,$(VARIANTS), \
		$(foreach suite,$(KSELFTEST_SUITES),$(call kselftests,$(variant),$(suite))))

# A CFLAGS from our command line must not replace the flags that a suite's Makefile adds.
$(KSELFTESTS) $(KSELFTEST_STAGE): private MAKEOVERRIDES :=

# Only the suite's Makefile knows whether a program is up to date.
$(KSELFTESTS): FORCE
	+@$(call make_suite,$(@D)) $(call from_suite,$@)
$(foreach variant,$(VARIANTS),$(eval $(call kselftests,$(variant),lib): $(variant)/lib/libtdma.so))

.PHONY: FORCE kselftest-install
kselftest-install: $(KSELFTEST_STAGE) ## Install the kselftests in build/kselftest, and in INSTALL_PATH if set
	$(if $(INSTALL_PATH),mkdir -p "$(INSTALL_PATH)" && cp -R $</. "$(INSTALL_PATH)")

# The same layout as the kernel's own "make kselftest-install" writes.
$(KSELFTEST_STAGE): $(foreach suite,$(KSELFTEST_SUITES),$(call kselftests,build,$(suite))) FORCE \
		    | packages-test
	$(call step,INSTALL) rm -rf $@; mkdir $@; tools=$$(scripts/fetch-tool kernel-tools) && \
		cp -R "$$tools/run_kselftest.sh" "$$tools/kselftest" $@
	+@$(foreach suite,$(KSELFTEST_SUITES),$(call make_suite,build/selftests/$(suite)) \
		-s install emit_tests INSTALL_PATH=$(call from_suite,$@/$(suite)) COLLECTION=$(suite) \
		>>$@/kselftest-list.txt &&) :

needs/kselftest/install needs/kselftest/run: $(KSELFTEST_STAGE)

# --- The release's own programs, built from git, to run with today's library and module ---

.PHONY: release-programs
release-programs: lib
	@JOBS=$(JOBS) selftests/release/build

needs/release/programs needs/release/test-rules: release-programs
needs/release/follow: release-programs build/selftests/tools/follow
needs/release/phases: release-programs build/selftests/lib/phases
needs/release/trace: release-programs build/bench/bin/replay build/bench/bin/tightness

# --- The schedulers' job, and the images of schedulers/kubernetes ---

JOB := build/selftests/schedulers/allocate
$(addprefix needs/schedulers/,podman slurm systemd): $(JOB)

MAKE_IMAGE := selftests/schedulers/kubernetes/make-image

build/kubernetes/agent.tar: $(MAKE_IMAGE) \
		$(filter-out %.pyc %.yaml,$(shell find userlib/schedulers/kubernetes userlib/tools uapi -type f))
	$(call step,IMAGE) $(MAKE_IMAGE) agent $@

build/kubernetes/job.tar: $(MAKE_IMAGE) $(JOB)
	$(call step,IMAGE) $(MAKE_IMAGE) job $@ $(JOB)

# The test skips without Debian 12, root or micromamba.
needs/schedulers/kubernetes:
	+@. scripts/platform.sh; if is_debian_12 && can_enter_root && [ -n '$(MICROMAMBA)' ]; then \
		$(MAKE) -s build/kubernetes/agent.tar build/kubernetes/job.tar; fi

# --- Fuzzers ---

FUZZ_CC ?= clang
FUZZ_COMPILE = $(FUZZ_CC) -std=gnu11 $(TDMA_CPPFLAGS) $(UNIT_FLAGS) $(EXTRA_FLAGS) -O1 -g -pthread \
	       -DTDMA_ASSERTIONS -MMD -MP -MF $@.dep -fsanitize=address,undefined \
	       -fno-sanitize-recover=all
FUZZ_TARGETS := $(patsubst selftests/%.c,build/%,$(wildcard selftests/fuzz/*.c))
EMPTY_HEADERS := $(patsubst %,build/fuzz/empty/linux/%.h,module moduleparam nodemask printk sizes \
		   string)

build/fuzz/obj/%.o: %.c
	$(call step,CC) $(FUZZ_COMPILE) -fsanitize=fuzzer-no-link -c $< -o $@

$(FUZZ_TARGETS): build/fuzz/%: build/fuzz/obj/selftests/fuzz/%.o
	$(call step,LD) $(FUZZ_COMPILE) -fsanitize=fuzzer $(filter %.o,$^) -o $@

build/fuzz/heap build/fuzz/options: $(LIB_SOURCES:%.c=build/fuzz/obj/%.o)
build/fuzz/trace: $(patsubst %,build/fuzz/obj/selftests/bench/%.o,csv trace)
build/fuzz/text: $(patsubst %,build/fuzz/obj/userlib/tools/%.o,escape text)
build/fuzz/config: $(patsubst %,build/fuzz/obj/userlib/tools/%.o,config error escape parse settings \
		     text words)
build/fuzz/system: $(patsubst %,build/fuzz/obj/userlib/tools/%.o,error escape file modprobe \
		     mount_table parse proc text)
build/fuzz/slurm: $(patsubst %,build/fuzz/obj/userlib/schedulers/slurm/%.o,failure parse)

# The module's parameter parser gets empty files for the kernel headers that it includes.
FUZZ_PARAMS := build/fuzz/obj/selftests/fuzz/params.o tidy/selftests/fuzz/params.c
$(FUZZ_PARAMS): EXTRA_FLAGS += $(SHIM_FLAGS) -Ibuild/fuzz/empty
$(FUZZ_PARAMS): | $(EMPTY_HEADERS)

$(EMPTY_HEADERS):
	@mkdir -p $(@D) && touch $@

.PHONY: fuzz
fuzz: ## Run libFuzzer on the heap and on each parser (SECONDS=60 for each; TARGETS='heap ...')
	@scripts/install-packages build fuzz
	@selftests/fuzz/run.sh $(or $(SECONDS),60) $(TARGETS)

# --- Coverage ---

# The debug kernel has gcov, which counts the lines of modules built with this setting.
ifeq ($(KERNEL),debug)
export GCOV_PROFILE := y
endif

COUNTING_OBJECTS := $(LIB_SOURCES:userlib/src/%.c=build/coverage/obj/%.o)

build/coverage/obj/%.o: userlib/src/%.c
	$(call step,CC) $(COMPILE_C) $(LIB_FLAGS) -O1 --coverage -c $< -o $@

# Without the version script's local section, tests find the _exit() of save_counts.c first.
build/coverage/$(LIB_SONAME): selftests/stress/save_counts.c $(COUNTING_OBJECTS)
	@sed '/local:/,/\*;/d' userlib/libtdma.map >$@.map
	$(call step,LD) $(CC) -shared -fPIC -pthread $^ -lgcov -o $@ \
		-Wl,-soname,$(LIB_SONAME),--version-script=$@.map,-z,nodelete

build/coverage/fail_calls: selftests/stress/fail_calls.c selftests/stress/save_counts.c \
		$(COUNTING_OBJECTS) | $(HARNESS)
	$(call step,CC) $(COMPILE_C) $(TEST_FLAGS) $(filter %.c %.o,$^) -o $@ -lgcov \
		$(WRAPPED:%=-Wl,--wrap=%)

.PHONY: coverage
coverage: ## Measure which lines of the module and the library the tests run
	@scripts/install-packages $(TEST_PACKAGES) vm
	+@$(MAKE) -s $(PARALLEL) build/coverage/$(LIB_SONAME) build/coverage/fail_calls
	@selftests/stress/coverage -j$(JOBS)
