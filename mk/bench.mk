# SPDX-License-Identifier: GPL-2.0-only
# The benchmarks. Documentation/performance.md describes them.

BENCH_SHARED := $(addprefix build/bench/bin/,pairs pairs_worker replay scaling fresh copy)
# These put the module's buddy under the library, which takes the library's internal names.
BENCH_MODEL := $(addprefix build/bench/bin/,tightness scaling_worker)
BENCH_COMMON := child csv measure player reference sources syscalls table trace
BENCH_FLAGS := -Iuserlib/src -iquote kmod
BENCH_SHIM_USERS := model_pool scaling_worker tightness

.PHONY: bench bench-page bench-programs
bench: ## Run the benchmarks (PARTS='pairs ...' for some; TRACES=<folder> for your own traces)
	@scripts/install-packages build bench $(if $(filter guest-%,$(or $(PARTS),guest-all)),vm)
	+@$(MAKE) $(PARALLEL) bench-programs
	@selftests/bench/run $(PARTS)

bench-page: ## Copy the last results of make bench into Documentation/performance.md
	@python3 -B selftests/bench/update_page.py build/bench Documentation/performance.md

bench-programs: $(BENCH_SHARED) $(BENCH_MODEL)

$(BENCH_SHIM_USERS:%=build/obj/bench/%.o) $(BENCH_SHIM_USERS:%=tidy/selftests/bench/%.c): \
	EXTRA_FLAGS += $(SHIM_FLAGS)

build/obj/bench/%.o: selftests/bench/%.c
	$(call step,CC) $(COMPILE_C) $(BENCH_FLAGS) -c $< -o $@

build/obj/bench/buddy.o: kmod/buddy.c
	$(call step,CC) $(COMPILE_C) $(SHIM_FLAGS) -c $< -o $@

build/obj/bench/common.a: $(BENCH_COMMON:%=build/obj/bench/%.o)
	$(call step,AR) rm -f $@; $(AR) rcs $@ $^

LINK_BENCH = $(CC) -pthread $(CFLAGS) $(LDFLAGS) $(filter %.o %.a,$^) -o $@ -lm $(LDLIBS)

$(BENCH_SHARED): build/bench/bin/%: build/obj/bench/%.o build/obj/bench/common.a \
				    build/lib/libtdma.so
	$(call step,LD) $(LINK_BENCH) $(call link_libtdma,../../lib)

$(BENCH_MODEL): build/bench/bin/%: $(addprefix build/obj/bench/,%.o model_pool.o buddy.o common.a) \
				   build/lib/libtdma.a
	$(call step,LD) $(LINK_BENCH)

$(VARIANTS:%=%/selftests/unit/bench_measure): LDLIBS += -lm
