/* SPDX-License-Identifier: GPL-2.0-only */
/* What the administrator asked for, at load or later, and how it is answered. */
#ifndef TDMA_SPEC_H
#define TDMA_SPEC_H

#include <linux/sizes.h>
#include <linux/types.h>
#include <tdma/ioctl.h>

#define TDMA_MAX_POOLS		32
#define TDMA_MAX_POOL_SIZE	(2048ULL * SZ_1G)

/**
 * struct tdma_report - What a caller at run time is told. A load has the kernel's log instead.
 * @granules: how many the pool has so far. Others read it while the call runs.
 * @message: why the call failed
 */
struct tdma_report {
	u32 granules;
	char message[256];
};

/**
 * struct tdma_spec - The pool that the administrator asked for.
 * @id: the N of /dev/tdmaN. At load, it is also its position in the parameters' lists.
 * @node: its NUMA node, or NUMA_NO_NODE for any
 * @layout: where its granules may lie
 * @size: its bytes, in whole granules
 * @max: the most that it may ever hold
 * @base: the physical address of a range set aside at boot, or 0
 * @below: the physical address at or below which it must end, or U64_MAX
 * @report: or NULL at load
 */
struct tdma_spec {
	unsigned int id;
	int node;
	enum tdma_layout layout;
	u64 size;
	u64 max;
	u64 base;
	u64 below;
	struct tdma_report *report;
};

/* Give the one line that says why the call fails, and evaluate to @err. */
#define tdma_refuse(spec, err, ...) (tdma_spec_explain(spec, __VA_ARGS__), (err))

__printf(2, 3) void tdma_spec_explain(const struct tdma_spec *spec, const char *format, ...);
void tdma_spec_progress(const struct tdma_spec *spec, u32 granules);
bool tdma_spec_interrupted(const struct tdma_spec *spec);

#endif /* TDMA_SPEC_H */
