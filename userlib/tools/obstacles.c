// SPDX-License-Identifier: MIT
/* Who is in the way of shrinking or destroying a pool. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clients.h"
#include "escape.h"
#include "file.h"
#include "locate.h"
#include "netlink.h"
#include "obstacles.h"
#include "options.h"
#include "user.h"

#define MAX_LINES	20

static void show_mount(const struct mount_entry *mount, const char *prefix, void *unused)
{
	if (mount->pool != options.pool)
		return;
	printf("It is mounted on %s", prefix);
	print_escaped(mount->path);
	putchar('\n');
}

/* The kernel does not say whose pin it is, only who had the memory last. */
static void show_freed_but_held(void)
{
	struct records extents = dump(TDMA_CMD_GET_MAP);
	size_t count = 0;

	find_paths(&extents);
	for_each_record(extent, &extents) {
		bool exported = get(extent, STATE) == TDMA_EXTENT_EXPORTED;

		if ((!exported && get(extent, STATE) != TDMA_EXTENT_QUARANTINED) ||
		    count++ >= MAX_LINES)
			continue;
		printf("%s is still %s, and was freed by ", human_size(get(extent, LENGTH)).text,
		       exported ? "exported" : "pinned");
		show_owner(extent);
		putchar('\n');
	}
	if (count > MAX_LINES)
		printf("and %s\n", plural(count - MAX_LINES, "other range").text);
	free_located(&extents);
}

/* fdinfo names a dma-buf's exporter, but not its pool. */
static void show_dmabuf_holders(void)
{
	unsigned long pid, shown = 0;
	glob_t found = {};

	glob("/proc/[0-9]*/fdinfo/*", GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		pid = strtoul(found.gl_pathv[i] + strlen("/proc/"), NULL, 10);
		if (pid == shown || !strstr(read_text(found.gl_pathv[i]).text, "\nexp_name:\ttdma"))
			continue;
		shown = pid;
		printf("A dma-buf of this or another pool is open in %s (pid %lu)\n",
		       printable(read_text(strfmt("/proc/%lu/comm", pid).text).text).text, pid);
	}
	globfree(&found);
}

void show_obstacles(bool destroying)
{
	struct records pools = dump(TDMA_CMD_GET_POOLS), holders = list_holders();

	find_processes(&holders);
	if (holders.count)
		show_holders(&holders, MAX_LINES);
	show_freed_but_held();
	for_each_record(pool, &pools) {
		if (get(pool, EXPORTS))
			show_dmabuf_holders();
		if (destroying && get(pool, MOUNTS))
			visit_mounts(show_mount, NULL);
	}
	free_located(&holders);
	free(pools.at);
}
