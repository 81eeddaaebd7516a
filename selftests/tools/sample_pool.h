/* SPDX-License-Identifier: GPL-2.0-only */
/* A pool with memory in each state, for the tests that look at one. */
#ifndef SELFTESTS_SCENE_H
#define SELFTESTS_SCENE_H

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

struct scene {
	struct client alice, bob;
	int pin;
};

/* Granule by granule: AAAAaa=!..BB.... with a idle, = exported and ! quarantined, all Alice's. */
static inline struct scene set_scene(void)
{
	struct scene scene = {};

	scene.alice = named_client("train", ALICE);
	scene.bob = named_client("serve", BOB);
	if (grant_at(&scene.alice, 0, 8 * GRANULE) < 0 ||
	    grant_at(&scene.bob, 10 * GRANULE, 2 * GRANULE) < 0 ||
	    export_at(&scene.alice, 6 * GRANULE, GRANULE) < 0)
		ksft_exit_fail_msg("cannot set the scene\n");
	scene.pin = pin_page(scene.alice.window + 7 * GRANULE);
	give_back(&scene.alice, 6 * GRANULE, 2 * GRANULE);
	/* The other bits are lies, about memory that is not hers to spare. */
	*scene.alice.idle = ~0xfULL;
	return scene;
}

/* Open so many clients, and return the first one's descriptor. The others follow it. */
static inline int open_crowd(int clients)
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

#endif /* SELFTESTS_SCENE_H */
