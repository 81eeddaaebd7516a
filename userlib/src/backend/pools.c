// SPDX-License-Identifier: MIT
/* The module's pools, as sysfs describes them. Reading that needs no access to a pool. */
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

#define NODE_DIR	"/sys/devices/system/node/node%lld"
#define PATH_SIZE	96

/* Reads the number at @position, counted from 0, of those that @path holds. */
static int read_number(const char *path, unsigned int position, long long *value)
{
	TDMA_DEFER_CANCEL;
	FILE *file = fopen(path, "re");
	char word[24], *end = word;
	int err = 0;

	if (!file)
		return -errno;
	for (unsigned int i = 0; i <= position && !err; i++)
		if (fscanf(file, "%23s", word) != 1)
			err = -ENODATA;
	fclose(file);
	if (err)
		return err;

	*value = strtoll(word, &end, 10);
	return *end ? -ENODATA : 0;
}

static int read_pool_file(unsigned int index, const char *name, long long *value)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/sys/class/tdma/tdma%u/%s", index, name);
	return read_number(path, 0, value);
}

int tdma_describe_pool(unsigned int index, struct tdma_pool_info *info)
{
	long long total = 0, free_bytes = 0, node = 0;
	int err = read_pool_file(index, "total_bytes", &total);

	if (!err)
		err = read_pool_file(index, "free_bytes", &free_bytes);
	if (!err)
		err = read_pool_file(index, "numa_node", &node);

	snprintf(info->device, sizeof(info->device), "/dev/tdma%u", index);
	info->total_bytes = total;
	info->free_bytes = free_bytes;
	info->node = node;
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

int tdma_nearest_pool(const char *near, char *path, size_t len)
{
	long long node, least = LLONG_MAX;
	struct tdma_pool_info pool;
	int err = find_node(near, &node);

	if (err)
		return err;

	for (unsigned int index = 0; !(err = tdma_describe_pool(index, &pool)); index++) {
		long long distance = node_distance(node, pool.node);

		if (distance < least) {
			least = distance;
			snprintf(path, len, "%s", pool.device);
		}
	}
	if (err != -ENOENT)
		return tdma_fail(-err, "cannot read the pools in /sys/class/tdma (errno %d)", -err);
	if (least == LLONG_MAX)
		return tdma_fail(ENOENT,
				 "the tdma module is not loaded: /sys/class/tdma lists no pool");
	return 0;
}
