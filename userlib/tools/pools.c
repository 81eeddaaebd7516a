// SPDX-License-Identifier: MIT
/* tdmactl pools: a summary of each pool. */
#include <stdio.h>
#include <stdlib.h>

#include <tdma/ioctl.h>

#include "netlink.h"
#include "options.h"
#include "output.h"
#include "pools.h"
#include "record.h"
#include "serialize.h"
#include "text.h"
#include "util.h"

#define BAR_WIDTH	32

/* Rounded up, so that the bar looks empty only when the pool is. */
static void show_bar(const struct record *pool)
{
	const struct {
		uint64_t bytes;
		const char *colour;
		char symbol;
	} parts[] = {
		{ get(pool, USED_BYTES) - get(pool, IDLE_BYTES), GREEN, '#' },
		{ get(pool, IDLE_BYTES), CYAN, '+' },
		{ get(pool, EXPORTED_BYTES), BLUE, '=' },
		{ get(pool, QUARANTINED_BYTES), YELLOW, '!' },
		{ get(pool, RETIRED_BYTES), RED, '%' },
		{ get(pool, FREE_BYTES), FAINT, '.' },
	};
	uint64_t so_far = 0, drawn = 0;

	putchar('[');
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		so_far += parts[i].bytes;
		set_colour(parts[i].colour);
		for (; drawn * get(pool, TOTAL_BYTES) < so_far * BAR_WIDTH; drawn++)
			putchar(parts[i].symbol);
		set_colour(PLAIN);
	}
	printf("%*s]", BAR_WIDTH - (int)drawn, "");
}

static void show_if_any(const char *label, uint64_t bytes, const char *colour)
{
	if (!bytes)
		return;
	printf(", ");
	print_in(colour, "%s %s", label, human_size(bytes).text);
}

/* Says nothing of a contiguous pool that has all of its range. */
static void show_layout(const struct record *pool)
{
	if (get(pool, LAYOUT) != TDMA_LAYOUT_CONTIGUOUS)
		printf(", %s, size %s", layout_name(get(pool, LAYOUT)),
		       human_size(get(pool, SIZE_BYTES)).text);
	if (get(pool, MAX_BYTES) != get(pool, SIZE_BYTES))
		printf(", max %s", human_size(get(pool, MAX_BYTES)).text);
}

int show_pool(const struct record *pool)
{
	uint64_t total = get(pool, TOTAL_BYTES), held = total - get(pool, FREE_BYTES);

	print_in(BOLD, "tdma%-2" PRIu64 " ", get(pool, POOL));
	show_bar(pool);
	printf(" %s of %s (%.0f%%), node %" PRIu64, human_size(held).text,
	       human_size(total).text, total ? 100.0 * (double)held / (double)total : 0.0,
	       get(pool, NODE));
	show_layout(pool);

	printf("\n       used %s", human_size(get(pool, USED_BYTES)).text);
	show_if_any("of which idle", get(pool, IDLE_BYTES), CYAN);
	show_if_any("exported", get(pool, EXPORTED_BYTES), BLUE);
	show_if_any("quarantined", get(pool, QUARANTINED_BYTES), YELLOW);
	show_if_any("retired", get(pool, RETIRED_BYTES), RED);

	printf("\n       free %s, longest run %s", human_size(get(pool, FREE_BYTES)).text,
	       human_size(get(pool, LARGEST_FREE_BYTES)).text);
	if (get(pool, QUOTA_BYTES) != TDMA_NO_QUOTA)
		printf(", default quota %s", human_size(get(pool, QUOTA_BYTES)).text);

	printf("\n       %s", plural(get(pool, CLIENTS), "client").text);
	if (get(pool, FILE_BYTES))
		printf(", %s in files", human_size(get(pool, FILE_BYTES)).text);
	printf(", peak %s, %s, ", human_size(get(pool, PEAK_USED_BYTES)).text,
	       plural(get(pool, ALLOCATIONS), "allocation").text);
	print_in(get(pool, FAILURES) ? RED : PLAIN, "%s",
		 plural(get(pool, FAILURES), "failure").text);
	puts(get(pool, FAILURES) ? " (tdmactl why)" : "");
	return 4;
}

int run_pools(char **args)
{
	struct records pools = dump(TDMA_CMD_GET_POOLS);

	if (options.format == FORMAT_HUMAN) {
		for_each_record(pool, &pools)
			show_pool(pool);
		if (!pools.count)
			puts("There is no pool; 'sudo tdmactl create size=1G' makes one.");
	} else {
		serialize_document(&pools, pool_fields);
	}
	free(pools.at);
	return EXIT_SUCCESS;
}
