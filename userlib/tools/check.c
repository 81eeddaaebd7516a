// SPDX-License-Identifier: MIT
/* tdmactl check: diagnose the machine's set-up, and print the command that fixes each fault. */
#include <stdlib.h>

#include <sys/param.h>

#include "check.h"
#include "check_device.h"
#include "check_host.h"
#include "check_module.h"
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
		report_check(VERDICT_OK, "pool", NULL, "tdma%" PRIu64 " has %s free of %s", id,
			     human_size(get(pool, FREE_BYTES)).text,
			     human_size(get(pool, TOTAL_BYTES)).text);
}

static void check_pools(void)
{
	struct records pools = dump(TDMA_CMD_GET_POOLS);
	uint64_t largest = 0;

	for_each_record(pool, &pools) {
		check_device(get(pool, POOL));
		check_pool(pool);
		largest = MAX(largest, get(pool, TOTAL_BYTES));
	}
	check_memlock(largest);
	free(pools.at);
}

int run_check(char **args)
{
	/* If the named pool does not exist, this exits before anything is printed. */
	if (module_is_loaded())
		free(dump(TDMA_CMD_GET_POOLS).at);
	check_module();
	if (module_is_loaded())
		check_pools();
	check_huge_mappings();
	check_iommu();
	end_report();
	return found_problem() ? EXIT_FAILURE : EXIT_SUCCESS;
}
