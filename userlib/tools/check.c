// SPDX-License-Identifier: MIT
/* tdmactl check: diagnose the machine's set-up, and print the command that fixes each fault. */
#include <stdlib.h>

#include <sys/param.h>
#include <tdma/ioctl.h>

#include "check.h"
#include "check_config.h"
#include "check_device.h"
#include "check_host.h"
#include "check_module.h"
#include "check_params.h"
#include "finding.h"
#include "netlink.h"
#include "record.h"
#include "text.h"

static void check_pool(const struct record *pool)
{
	uint64_t id = get(pool, POOL);

	if (get(pool, RETIRED_BYTES))
		report_check(VERDICT_WARNING, "pool", "sudo dmesg | grep -i 'memory failure'",
			     "tdma%" PRIu64 " has lost %s to hardware errors", id,
			     human_size(get(pool, RETIRED_BYTES)).text);
	if (get(pool, QUARANTINED_BYTES))
		report_check(VERDICT_WARNING, "pool",
			     "sudo tdmactl map --tsv | grep quarantined  # and stop what pins it",
			     "tdma%" PRIu64 " has %s that was freed but is still pinned", id,
			     human_size(get(pool, QUARANTINED_BYTES)).text);
	if (!get(pool, RETIRED_BYTES) && !get(pool, QUARANTINED_BYTES))
		report_check(VERDICT_OK, "pool", NULL, "tdma%" PRIu64 " has %s free of %s%s", id,
			     human_size(get(pool, FREE_BYTES)).text,
			     human_size(get(pool, TOTAL_BYTES)).text,
			     get(pool, LAYOUT) != TDMA_LAYOUT_SCATTERED ? "" :
			     strfmt(", is scattered, and has a max of %s",
				    human_size(get(pool, MAX_BYTES)).text).text);
}

static bool has_any_passed_in(const struct records *pools)
{
	for_each_record(pool, pools)
		if (is_passed_in(get(pool, POOL)))
			return true;
	return false;
}

/* In a container, only its own pools. Returns whether some pool has physical addresses. */
static bool check_pools(void)
{
	struct records pools = dump(TDMA_CMD_GET_POOLS);
	bool contiguous = false, own_dev = has_own_dev();
	bool only_passed_in = own_dev && has_any_passed_in(&pools);
	uint64_t largest = 0;

	for_each_record(pool, &pools) {
		if (only_passed_in && !is_passed_in(get(pool, POOL)))
			continue;
		check_device(get(pool, POOL), own_dev);
		check_pool(pool);
		largest = MAX(largest, get(pool, MAX_BYTES));
		contiguous |= get(pool, LAYOUT) == TDMA_LAYOUT_CONTIGUOUS;
	}
	if (pools.count)
		check_memlock(largest);
	else
		report_check(VERDICT_PROBLEM, "pool", "sudo tdmactl create size=1G",
			     "the module has no pool");
	free(pools.at);
	return contiguous;
}

int run_check(char **args)
{
	bool physical = true;

	/* If the named pool does not exist, this exits before anything is printed. */
	if (module_is_loaded())
		free(dump(TDMA_CMD_GET_POOLS).at);
	check_module();
	if (module_is_loaded()) {
		check_params();
		physical = check_pools();
		check_config();
	}
	check_huge_mappings();
	if (physical)
		check_iommu();
	end_report();
	return found_problem() ? EXIT_FAILURE : EXIT_SUCCESS;
}
