# SPDX-License-Identifier: GPL-2.0-only
# The benchmarks. Documentation/performance.md describes them.

BENCH_PROGRAMS := $(addprefix build/bench/bin/,pairs pairs_worker replay)
BENCH_COMMON := $(patsubst %,build/obj/bench/%.o,child csv measure player syscalls table trace)

.PHONY: bench bench-programs
bench: packages-build packages-bench ## Run the benchmarks (PARTS="pairs ..." for some; TRACES=<folder>)
	+@$(MAKE) $(PARALLEL) bench-programs
	@selftests/bench/run $(PARTS)

bench-programs: $(BENCH_PROGRAMS)

build/obj/bench/%.o: selftests/bench/%.c
	$(call step,CC) $(COMPILE_C) -c $< -o $@

build/obj/bench/common.a: $(BENCH_COMMON)
	$(call step,AR) rm -f $@; $(AR) rcs $@ $^

$(BENCH_PROGRAMS): build/bench/bin/%: build/obj/bench/%.o build/obj/bench/common.a \
				      build/lib/libtdma.so
	$(call step,LD) $(CC) -pthread $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) -o $@ \
		$(call link_libtdma,../../lib) -lm $(LDLIBS)

$(VARIANTS:%=%/selftests/unit/bench_measure): LDLIBS += -lm
