# SPDX-License-Identifier: GPL-2.0-only
# The benchmarks. Documentation/performance.md describes them.

BENCH_SHARED := $(addprefix build/bench/bin/,pairs pairs_worker replay scaling growth_worker \
		  fresh copy aged latency zeroing preload_worker)
# These run the library on a copy of the module's buddy allocator, so they link its internals.
BENCH_MODEL := $(addprefix build/bench/bin/,tightness scaling_worker)
BENCH_COMMON := admin child crowd csv larson measure methods pinned player reference subject \
		syscalls table trace
BENCH_FLAGS := -Iuserlib/src -Ikmod
BENCH_SHIM_USERS := model_pool scaling_worker tightness

.PHONY: bench bench-page bench-programs bench-downloads
bench: ## Run the benchmarks (PARTS='pairs ...' for some; TRACES=<folder> for your own traces)
	@scripts/install-packages build bench $(if $(filter guest-%,$(or $(PARTS),guest-all)),vm)
	+@$(MAKE) $(PARALLEL) bench-programs bench-downloads
	@selftests/bench/run $(PARTS)

bench-page: ## Copy the last results of make bench into Documentation/performance.md
	@python3 -B selftests/bench/update_page.py build/bench Documentation/performance.md

bench-programs: $(BENCH_SHARED) $(BENCH_MODEL)
ifneq ($(filter runtimes loader guest-weights,$(or $(PARTS),runtimes)),)
bench-programs: $(call if_micromamba,$(RUNTIMES)/pytorch-site/compiled)
endif
ifneq ($(filter preload,$(or $(PARTS),preload)),)
bench-programs: build/lib/libtdma-preload.so
# Nothing is compiled against these, so a check of the build does without them.
bench-downloads: $(call if_micromamba,$(RUNTIMES)/unmodified)
endif

$(BENCH_SHIM_USERS:%=build/obj/bench/%.o) $(BENCH_SHIM_USERS:%=tidy/selftests/bench/%.c): \
	EXTRA_FLAGS += $(SHIM_FLAGS)

build/obj/bench/admin.o: private EXTRA_FLAGS += $(TEST_FLAGS)
build/obj/bench/admin.o: | $(HARNESS)

build/obj/bench/%.o: selftests/bench/%.c $(ASSERTIONS_STAMP)
	$(call step,CC) $(COMPILE_C) $(BENCH_FLAGS) -c $< -o $@

build/obj/bench/buddy.o: kmod/core/buddy.c
	$(call step,CC) $(COMPILE_C) $(BENCH_FLAGS) $(SHIM_FLAGS) -c $< -o $@

build/obj/bench/common.a: $(BENCH_COMMON:%=build/obj/bench/%.o)
	$(call step,AR) rm -f $@; $(AR) rcs $@ $^

LINK_BENCH = $(CC) -pthread $(CFLAGS) $(LDFLAGS) $(filter %.o %.a,$^) -o $@ -lm $(LDLIBS)

$(BENCH_SHARED): build/bench/bin/%: build/obj/bench/%.o build/obj/bench/common.a \
				    build/lib/libtdma.so
	$(call step,LD) $(LINK_BENCH) $(call link_libtdma,../../lib)

$(BENCH_MODEL): build/bench/bin/%: $(addprefix build/obj/bench/,%.o model_pool.o buddy.o common.a) \
				   build/lib/libtdma.a
	$(call step,LD) $(LINK_BENCH)

# These need libibverbs, so selftests/bench/run builds each only when it is to run.
BENCH_RDMA := files ready
$(BENCH_RDMA:%=build/bench/bin/%): private LDLIBS += -libverbs
$(BENCH_RDMA:%=build/obj/bench/%.o): private EXTRA_FLAGS += -iquote userlib/examples

$(BENCH_RDMA:%=build/bench/bin/%): build/bench/bin/%: build/obj/bench/%.o \
				   build/obj/bench/common.a build/lib/libtdma.so
	$(call step,LD) $(LINK_BENCH) $(call link_libtdma,../../lib)
