# SPDX-License-Identifier: GPL-2.0-only
# Checks that run no test: the linters, and the check that interfaces only grow.

# --- make lint: over every file that git does not ignore, or over FILES= ---

LINT_PACKAGES := build test lint devices python slurm tools
FILES ?= $(wildcard $(shell git ls-files --cached --others --exclude-standard))

# $(call scripts_for,REGEX): the files whose first line names such an interpreter.
scripts_for = $(shell awk 'FNR == 1 && /^\x23!.*$(1)/ { print FILENAME } { nextfile }' \
		$(FILES) </dev/null)

LINT_C = $(filter %.c %.h,$(FILES))
LINT_SHELL = $(sort $(filter %.sh %.bash,$(FILES)) $(call scripts_for,sh$$))
LINT_PYTHON = $(sort $(filter %.py %.pyi,$(FILES)) $(call scripts_for,python))
# Tests need no annotations.
LINT_TYPED = $(filter-out selftests/%.py,$(LINT_PYTHON)) \
	     $(filter selftests/testrun/% selftests/bench/%,$(LINT_PYTHON))

# Kernel code is what lies in kmod/, uapi/ or a folder with a Kbuild file. sparse checks that, and
# clang-tidy the rest.
TEST_MODULES = $(patsubst %/Kbuild,%,$(shell find selftests -name Kbuild))
LINT_MODULES = $(if $(filter kmod/% uapi/%,$(LINT_C)),.) \
	       $(foreach dir,$(TEST_MODULES),$(if $(filter $(dir)/%,$(LINT_C)),$(dir)))
LINT_USER = $(filter-out kmod/% $(TEST_MODULES:=/%),$(filter %.c %.cpp,$(FILES)))

LAYERED_TREES := kmod userlib/src userlib/tools
LINT_KERNELS = $(if $(filter host,$(shell scripts/default-kernel)),host,6.1 6.12)

.PHONY: lint lint-run lint-layers lint-checkpatch lint-sparse lint-tidy lint-shell lint-python
lint: ## Run the layer check, checkpatch, sparse, clang-tidy, shellcheck, flake8 and mypy (FILES=... for some files)
	$(if $(strip $(FILES)),,$(error There is nothing to lint; outside a git clone, set FILES=))
	$(foreach file,$(FILES),$(if $(wildcard $(file)),,$(error There is no file $(file))))
	@scripts/install-packages $(LINT_PACKAGES)
	@$(MAKE) -s -k -Otarget $(PARALLEL) lint-run
	@echo "lint: no findings in $(words $(FILES)) files"

ifneq ($(filter lint-%,$(MAKECMDGOALS)),)
FILES := $(FILES)
lint-run: lint-shell lint-python lint-sparse lint-checkpatch lint-tidy
lint-run: $(foreach tree,$(LAYERED_TREES),$(if $(filter $(tree)/%,$(FILES)),layers/$(tree)))
lint-checkpatch: $(LINT_C:%=checkpatch/%)
lint-tidy: $(LINT_USER:%=tidy/%)
endif

# Calls and includes must go down the LAYERS file of each tree.
lint-layers: $(LAYERED_TREES:%=layers/%)

layers/userlib/src: lib
	@scripts/check-layers userlib/src build/obj/lib

layers/userlib/tools: tools
	@scripts/check-layers userlib/tools build/obj/tools

layers/kmod:
	+@for name in $(LINT_KERNELS); do $(MAKE) kmod KERNEL=$$name && scripts/check-layers kmod \
		"build/kmod/$$(cat "$$(scripts/fetch-kernel $$name)/release")/obj/_/kmod" || exit; done

# Both kernels, so that both branches of compat.h are checked.
lint-sparse:
	+@for name in $(LINT_KERNELS); do for folder in $(LINT_MODULES); do \
		kernel=$$(scripts/fetch-kernel $$name) && \
		scripts/build-module "$$kernel/build" $$folder C=2 CF=-Wsparse-error || exit; \
	done; done

lint-shell:
	$(if $(LINT_SHELL),@shellcheck --external-sources $(LINT_SHELL))

lint-python:
	$(if $(LINT_PYTHON),@flake8 $(LINT_PYTHON))
	$(if $(strip $(LINT_TYPED)),@mypy $(sort $(LINT_TYPED)))

# --- checkpatch ---

checkpatch/%: | $(HARNESS)
	@build/kernel-tools/checkpatch.pl $(CHECKPATCH_FLAGS) --file $*

# These rules require the kernel's own helpers and types, which userspace lacks.
KERNEL_ONLY_RULES := PREFER_KERNEL_TYPES BIT_MACRO PREFER_DEFINED_ATTRIBUTE_MACRO PREFER_ALIGNED \
	PREFER_PACKED PREFER_PRINTF PREFER_FALLTHROUGH VOLATILE CAMELCASE STRCPY STRNCPY \
	SSCANF_TO_KSTRTO NAKED_SSCANF ARRAY_SIZE ARCH_INCLUDE_LINUX USE_NEGATIVE_ERRNO ENOSYS \
	NEW_TYPEDEFS AVOID_EXTERNS SYMBOLIC_PERMS CONST_STRUCT
checkpatch/userlib/% checkpatch/selftests/%: CHECKPATCH_FLAGS = $(KERNEL_ONLY_RULES:%=--ignore %)

# Loop macros use their arguments more than once, and the lock's pause depends on the processor.
checkpatch/userlib/src/%: CHECKPATCH_FLAGS += --ignore MACRO_ARG_REUSE,ARCH_DEFINES
# Tracepoints have their own layout throughout the kernel, and a loop macro reuses its cursor.
checkpatch/kmod/%/trace.h: CHECKPATCH_FLAGS = --ignore PARENTHESIS_ALIGNMENT,OPEN_ENDED_LINE
$(patsubst %,checkpatch/userlib/tools/%.h,config plan record): \
	CHECKPATCH_FLAGS += --ignore MACRO_ARG_REUSE
# The kernel names its page flags in mixed case.
checkpatch/kmod/compat.h: CHECKPATCH_FLAGS += --ignore CAMELCASE
# A macro there defines functions.
checkpatch/selftests/stress/failing_libc.h: CHECKPATCH_FLAGS += \
	--ignore MULTISTATEMENT_MACRO_USE_DO_WHILE,MACRO_ARG_REUSE

# --- clang-tidy ---

# Add the flags that a source needs with "tidy/PATTERN: EXTRA_FLAGS += ...".
tidy/%: | $(HARNESS)
	@out=$$(clang-tidy --quiet $* -- $(if $(filter %.c,$*),-std=gnu11,-std=gnu++17) \
		$(TDMA_CPPFLAGS) -DTDMA_ASSERTIONS $(TEST_FLAGS) $(UNIT_FLAGS) $(EXTRA_FLAGS) \
		$(if $(filter $(SHIM_TESTS),$*),$(SHIM_FLAGS)) 2>&1) || { echo "$$out"; exit 1; }

# Each EXPECT multiplies a test's paths, so the analyzer would spend its whole budget on every test.
tidy/selftests/%: private EXTRA_FLAGS += -Xclang -analyzer-config -Xclang max-nodes=10000
tidy/userlib/examples/dpdk.c: private EXTRA_FLAGS += $(DPDK_FLAGS)
tidy/userlib/examples/dpdk.c: | $(DPDK)
tidy/userlib/tools/%: private EXTRA_FLAGS += $(TOOL_FLAGS)
tidy/userlib/adapters/% tidy/selftests/runtimes/%: EXTRA_FLAGS += $(ADAPTER_FLAGS)
tidy/userlib/adapters/python/%: EXTRA_FLAGS += \
	$(patsubst -I%,-isystem %,$(shell /usr/bin/python3-config --includes))

# $(call lint_with,RUNTIME,FLAGS): clang-tidy needs its headers for the sources named after it.
define lint_with
$(1)_SOURCES := $(wildcard userlib/adapters/$(1)/*.cpp selftests/runtimes/programs/$(1)*.cpp)
$$($(1)_SOURCES:%=tidy/%): EXTRA_FLAGS += $$($(2))
ifdef MICROMAMBA
$$($(1)_SOURCES:%=tidy/%): | $(RUNTIMES)/$(1)
else
$$($(1)_SOURCES:%=tidy/%): tidy/%:
	@echo "lint: clang-tidy skips $$*: fetching $(1) needs micromamba"
endif
endef
$(eval $(call lint_with,onnxruntime,ONNXRUNTIME_FLAGS))
$(eval $(call lint_with,pytorch,PYTORCH_FLAGS))
$(eval $(call lint_with,tensorflow,TENSORFLOW_FLAGS))

# --- make abi-check ---

CHECK_ABI = CC='$(CC)' scripts/check-abi $(1) selftests/abi/baseline build/lib/libtdma.so \
	    build/lib/libtdma-cuda.so

# tdmactl cannot be compiled until its packages are there, hence the recursive make.
.PHONY: abi-inputs
abi-inputs:
	@scripts/install-packages build abi tools
	+@$(MAKE) $(PARALLEL) -s lib cuda tools

.PHONY: abi-check abi-baseline
abi-check: abi-inputs ## Fail if an interface has changed in a way that breaks its users
	@$(call CHECK_ABI,check)

abi-baseline: abi-inputs ## Record today's interfaces as what abi-check holds to
	@$(call CHECK_ABI,refresh)
