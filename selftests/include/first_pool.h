/* SPDX-License-Identifier: GPL-2.0-only */
/* The first pool, /dev/tdma0: its files in sysfs, and how tests make it small. */
#ifndef SELFTESTS_FIRST_POOL_H
#define SELFTESTS_FIRST_POOL_H

#include <sys/ioctl.h>

#include "common_test.h"

#define POOL_SYSFS "/sys/class/tdma/tdma0/"

static inline bool set_pool_file(const char *name, const char *value)
{
	char path[128];

	snprintf(path, sizeof(path), POOL_SYSFS "%s", name);
	return !write_file(path, "%s", value);
}

static inline uint64_t sysfs_counter(const char *name)
{
	const char *text;
	char path[128];

	snprintf(path, sizeof(path), POOL_SYSFS "%s", name);
	text = text_at(path);
	if (!*text)
		ksft_exit_fail_msg("no %s in sysfs: is tdma loaded?\n", name);
	return strtoull(text, NULL, 10);
}

/* Hold all but the first @size bytes until exit. */
static inline void occupy_pool_above(uint64_t size)
{
	struct tdma_ioc_alloc rest = {
		.size = sizeof(rest),
		.flags = TDMA_IOC_ALLOC_AT,
		.offset = size,
		.length = sysfs_counter("max_bytes") - size,
	};

	if (rest.length &&
	    ioctl(open("/dev/tdma0", O_RDWR | O_CLOEXEC), TDMA_IOC_ALLOC, &rest))
		ksft_exit_skip("these tests need a pool that nobody is using (errno %d)\n", errno);
}

/* So that tests can fill the pool quickly. */
static inline void occupy_rest_of_pool(void)
{
	occupy_pool_above(SMALL_POOL);
}

#endif /* SELFTESTS_FIRST_POOL_H */
