/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the tests with real devices share. They need the guest, and exclusive use of its first pool.
 */
#ifndef SELFTESTS_DEVICE_TEST_H
#define SELFTESTS_DEVICE_TEST_H

#include <sys/resource.h>
#include <sys/wait.h>

#include "edu.h"
#include "lib_test.h"
#include "pages.h"
#include "users.h"

/* The pattern has no zero byte, and its period is prime, so a copy that is off by a page shows. */
#define PATTERN_PERIOD 251

static inline void *fill_pattern(void *buffer, size_t size)
{
	unsigned char *bytes = buffer;

	for (size_t i = 0; i < size && i < PATTERN_PERIOD; i++)
		bytes[i] = 1 + i;
	for (size_t done = PATTERN_PERIOD; done < size; done *= 2)
		memcpy(bytes + done, bytes, done < size - done ? done : size - done);
	return buffer;
}

/* Whether @buffer holds what fill_pattern() puts at @offset. */
static inline bool has_pattern(const void *buffer, size_t size, size_t offset)
{
	const unsigned char *bytes = buffer;

	for (size_t i = 0; i < size && i < PATTERN_PERIOD; i++)
		if (bytes[i] != 1 + (offset + i) % PATTERN_PERIOD)
			return false;
	return size <= PATTERN_PERIOD ||
	       !memcmp(bytes, bytes + PATTERN_PERIOD, size - PATTERN_PERIOD);
}

/* Whether an IOMMU translates the addresses of the edu device. */
static inline bool iommu_translates(void)
{
	char folder[EDU_PATH_MAX];
	int fd = edu_find(folder) ?: edu_open_file(folder, "iommu_group/type", O_RDONLY);
	bool translates = !strncmp(text_of(fd), "DMA", 3);

	close(fd);
	return translates;
}

static inline uint64_t phys_of(const void *ptr)
{
	uint64_t phys;

	return tdma_phys_addr(ptr, &phys, NULL) ? 0 : phys;
}

/* Become a user who may open the pool but lock only one granule. */
static inline bool limit_locked_memory(void)
{
	struct rlimit limit = { GRANULE, GRANULE };

	return !setrlimit(RLIMIT_MEMLOCK, &limit) && !setuid(ALICE);
}

#define NO_DRIVER "the kernel lacks rdma_rxe, dummy or VFIO"

/* Returns KSFT_SKIP if the kernel lacks a driver. */
static inline int steps_status(const char *steps)
{
	char command[128];
	int status;

	snprintf(command, sizeof(command), "exec selftests/devices/prepare %s >/dev/null", steps);
	status = system(command);
	return WIFEXITED(status) ? WEXITSTATUS(status) : KSFT_FAIL;
}

static inline bool run_steps(const char *steps)
{
	return !steps_status(steps);
}

/* A first argument of "set-aside" or "scattered" makes a program test such a pool. */
static inline void prepare_or_exit(const char *steps, int *argc, char ***argv)
{
	const char *pool = *argc > 1 ? (*argv)[1] : "";
	bool other = !strcmp(pool, "set-aside") || !strcmp(pool, "scattered");
	int status;

	if (access("/run/vm", F_OK))
		ksft_exit_skip("these tests need the devices of selftests/vm/run's guest\n");
	status = other ? steps_status(pool) : 0;
	if (!status && steps)
		status = steps_status(steps);
	if (status == KSFT_SKIP)
		ksft_exit_skip(NO_DRIVER "\n");
	if (status)
		ksft_exit_fail_msg("cannot prepare the guest\n");
	*argc -= other;
	*argv += other;
}

static inline int run_prepared(const char *steps, int argc, char **argv)
{
	prepare_or_exit(steps, &argc, &argv);
	return test_harness_run(argc, argv);
}

/* Every teardown calls this: whatever a test held when it exited must return to the pool. */
static inline void expect_pool_free(struct __test_metadata *_metadata)
{
	EXPECT_TRUE(EVENTUALLY(pool_counter("free_bytes") == pool_counter("total_bytes")));
}

#endif /* SELFTESTS_DEVICE_TEST_H */
