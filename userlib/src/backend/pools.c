// SPDX-License-Identifier: MIT
/* The module's pools, as sysfs describes them. Reading that needs no access to a pool. */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tdma/tdma.h>

#include "backend/pools.h"
#include "base/cancel.h"
#include "base/error.h"

#define CLASS_DIR	"/sys/class/tdma"
#define NODE_DIR	"/sys/devices/system/node/node%lld"
#define PATH_SIZE	96
#define WORD_SIZE	24

/* Reads the word at @position, counted from 0, of those that @path holds. */
static int read_word(const char *path, unsigned int position, char word[WORD_SIZE])
{
	TDMA_DEFER_CANCEL;
	FILE *file = fopen(path, "re");
	int err = 0;

	if (!file)
		return -errno;
	for (unsigned int i = 0; i <= position && !err; i++)
		if (fscanf(file, "%23s", word) != 1)
			err = ferror(file) ? -errno : -ENODATA;
	fclose(file);
	return err;
}

static int read_number(const char *path, unsigned int position, long long *value)
{
	char word[WORD_SIZE] = "", *end;
	int err = read_word(path, position, word);

	if (err)
		return err;
	*value = strtoll(word, &end, 10);
	return *end ? -ENODATA : 0;
}

static int read_pool_file(unsigned int number, const char *name, long long *value)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), CLASS_DIR "/tdma%u/%s", number, name);
	return read_number(path, 0, value);
}

static int describe(unsigned int number, struct tdma_pool_info *info)
{
	long long total = 0, free_bytes = 0, node = 0, max = 0;
	char layout[WORD_SIZE] = "", path[PATH_SIZE];
	int err;

	/* An older module lacks these two. A pool that has gone lacks the others too. */
	snprintf(path, sizeof(path), CLASS_DIR "/tdma%u/layout", number);
	err = read_word(path, 0, layout) ?: read_pool_file(number, "max_bytes", &max);
	if (err && err != -ENOENT)
		return err;
	err = read_pool_file(number, "total_bytes", &total) ?:
	      read_pool_file(number, "free_bytes", &free_bytes) ?:
	      read_pool_file(number, "numa_node", &node);

	*info = (struct tdma_pool_info){
		.total_bytes = total,
		.free_bytes = free_bytes,
		.node = node,
		.max_bytes = max ?: total,
		.flags = strcmp(layout, "scattered") ? 0 : TDMA_POOL_SCATTERED,
	};
	snprintf(info->device, sizeof(info->device), "/dev/tdma%u", number);
	return err;
}

/* Raises *@number to that of the next pool, unless it is a pool's already. */
static int skip_gap(unsigned int *number)
{
	TDMA_DEFER_CANCEL;
	DIR *pools = opendir(CLASS_DIR);
	unsigned long next = UINT_MAX;
	const struct dirent64 *entry;

	if (!pools)
		return -errno;
	while ((entry = readdir64(pools))) {
		unsigned long found;

		if (strncmp(entry->d_name, "tdma", 4) != 0)
			continue;
		found = strtoul(entry->d_name + 4, NULL, 10);
		if (found >= *number && found < next)
			next = found;
	}
	closedir(pools);
	*number = next;
	return next == UINT_MAX ? -ENOENT : 0;
}

/* Describes the first pool from *@number on, and moves past it. Returns -ENOENT after the last. */
static int next_pool(unsigned int *number, struct tdma_pool_info *info)
{
	int err;

	while (!(err = skip_gap(number))) {
		err = describe((*number)++, info);
		/* These mean that it is being created or destroyed. */
		if (err != -ENOENT && err != -ENODEV)
			break;
	}
	return err;
}

int tdma_describe_pool(unsigned int index, struct tdma_pool_info *info)
{
	unsigned int number = 0;
	int err;

	do {
		err = next_pool(&number, info);
	} while (!err && index--);
	return err;
}

/* A node's distance file has a column for each online node, whose numbers may have gaps. */
static unsigned int distance_column(long long node)
{
	unsigned int column = 0;
	char path[PATH_SIZE];

	for (long long lower = 0; lower < node; lower++) {
		snprintf(path, sizeof(path), NODE_DIR, lower);
		column += !access(path, F_OK);
	}
	return column;
}

/* A distance that cannot be read, as without CONFIG_NUMA, is the farthest. */
static long long node_distance(long long from, long long to)
{
	long long distance = INT_MAX;
	char path[PATH_SIZE];

	if (from == to)
		return 0;
	snprintf(path, sizeof(path), NODE_DIR "/distance", from);
	return read_number(path, distance_column(to), &distance) ? INT_MAX : distance;
}

static long long thread_node(void)
{
	unsigned int node = 0;

	return getcpu(NULL, &node) ? 0 : node;
}

/* Accepts what lspci, sysfs and GPU runtimes print: either case, with any domain or none. */
static bool pci_directory(const char *text, char *path, size_t len)
{
	unsigned int domain, bus, slot, function;
	size_t length = strlen(text);
	int end = 0;

	if (strspn(text, "0123456789abcdefABCDEF:.") != length)
		return false;
	if (sscanf(text, "%8x:%2x:%2x.%1x%n", &domain, &bus, &slot, &function, &end) != 4) {
		domain = 0;
		if (sscanf(text, "%2x:%2x.%1x%n", &bus, &slot, &function, &end) != 3)
			return false;
	}
	snprintf(path, len, "/sys/bus/pci/devices/%04x:%02x:%02x.%x", domain, bus, slot, function);
	return (size_t)end == length && slot < 32 && function < 8;
}

static int find_node(const char *near, long long *node)
{
	char directory[PATH_SIZE / 2], path[PATH_SIZE];

	*node = -1;
	if (strcmp(near, TDMA_NEAR_THREAD) != 0) {
		if (!pci_directory(near, directory, sizeof(directory)))
			return tdma_fail(EINVAL,
					 "near is '%.40s'; use '%s' or a PCI address, as in 0000:3b:00.0",
					 near, TDMA_NEAR_THREAD);
		if (access(directory, F_OK))
			return tdma_fail(ENODEV, "there is no PCI device %s; lspci -D lists them",
					 near);
		snprintf(path, sizeof(path), "%s/numa_node", directory);
		if (read_number(path, 0, node))
			*node = -1;
	}
	if (*node < 0)
		*node = thread_node();
	return 0;
}

int tdma_nearest_pool(const char *near, bool scattered, char *path, size_t len)
{
	long long node, least = LLONG_MAX;
	unsigned int number = 0, pools = 0;
	struct tdma_pool_info pool;
	int err = find_node(near, &node);

	if (err)
		return err;

	for (; !(err = next_pool(&number, &pool)); pools++) {
		long long distance = node_distance(node, pool.node);

		if (distance < least && (scattered || !(pool.flags & TDMA_POOL_SCATTERED))) {
			least = distance;
			snprintf(path, len, "%s", pool.device);
		}
	}
	if (err != -ENOENT)
		return tdma_fail(-err, "cannot read the pools in /sys/class/tdma (errno %d)", -err);
	if (least != LLONG_MAX)
		return 0;
	if (pools)
		return tdma_fail(ENOENT,
				 "every pool is scattered; near picks one only with TDMA_OPEN_NEAR_SCATTERED");
	if (!access(CLASS_DIR, F_OK))
		return tdma_fail(ENOENT, "the tdma module has no pool; 'tdmactl create' makes one");
	return tdma_fail(ENOENT, "the tdma module is not loaded: /sys/class/tdma lists no pool");
}
