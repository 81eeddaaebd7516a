/* SPDX-License-Identifier: GPL-2.0-only */
/* A pool with memory in each state, for the tests that look at one. */
#ifndef SELFTESTS_SAMPLE_POOL_H
#define SELFTESTS_SAMPLE_POOL_H

#include <sys/resource.h>
#include <sys/stat.h>

#include "genl_test.h"
#include "kmod_load.h"

/* Each test loads the module anew, so that it starts with no events, and client ids from 1. */
FIXTURE(fresh) {};

FIXTURE_SETUP(fresh)
{
	if (!getenv("TDMA_KO"))
		SKIP(return, "TDMA_KO does not name a module to load");
	ASSERT_TRUE(EVENTUALLY(try_unload()));
	ASSERT_LOADS("size=32M,4M");
}

FIXTURE_TEARDOWN_PARENT(fresh)
{
	EXPECT_TRUE(!getenv("TDMA_KO") || EVENTUALLY(try_unload()));
}

static inline struct client named_client(const char *name, uid_t uid)
{
	prctl(PR_SET_NAME, name);
	return client_open_as(uid);
}

struct sample_pool {
	struct client alice, bob;
	int pin;
};

/*
 * Lay out the first pool as AAAAaa=!..BB...., a character for each granule. A is Alice's and B is
 * Bob's. Also Alice's are a (idle), = (exported) and ! (quarantined).
 */
static inline struct sample_pool make_sample_pool(void)
{
	struct sample_pool sample = {};

	sample.alice = named_client("train", ALICE);
	sample.bob = named_client("serve", BOB);
	if (grant_at(&sample.alice, 0, 8 * GRANULE) < 0 ||
	    grant_at(&sample.bob, 10 * GRANULE, 2 * GRANULE) < 0 ||
	    export_at(&sample.alice, 6 * GRANULE, GRANULE) < 0)
		ksft_exit_fail_msg("cannot lay out the sample pool\n");
	sample.pin = pin_page(sample.alice.window + 7 * GRANULE);
	give_back(&sample.alice, 6 * GRANULE, 2 * GRANULE);
	/* This also sets the bits of granules that she does not own, which must have no effect. */
	*sample.alice.idle = ~0xfULL;
	return sample;
}

/* Open @clients clients, and return the first descriptor. The others are consecutive. */
static inline int open_many_clients(int clients)
{
	const struct rlimit files = { 4096, 4096 };
	const int first = 100;

	setrlimit(RLIMIT_NOFILE, &files);
	for (int i = 0; i < clients; i++) {
		int fd = open("/dev/tdma0", O_RDWR | O_CLOEXEC);

		if (dup3(fd, first + i, O_CLOEXEC) < 0)
			ksft_exit_fail_msg("cannot open client %d (errno %d)\n", i, errno);
		close(fd);
	}
	return first;
}

#endif /* SELFTESTS_SAMPLE_POOL_H */
