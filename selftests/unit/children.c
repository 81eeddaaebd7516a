// SPDX-License-Identifier: GPL-2.0-only
/* The tests' own helpers: a test that ends early leaves no process behind. */
#include "users.h"

FIXTURE(orphan) {};

FIXTURE_VARIANT(orphan) {
	bool changes_user;
};

FIXTURE_VARIANT_ADD(orphan, same_user) { false };
FIXTURE_VARIANT_ADD(orphan, other_user) { true };

FIXTURE_SETUP(orphan)
{
	if (variant->changes_user && geteuid())
		SKIP(return, "only root can change its user");
	/* The orphan becomes this process's child, so that its exit status can be read. */
	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
}

FIXTURE_TEARDOWN(orphan) {}

TEST_F(orphan, is_killed_when_its_parent_exits)
{
	atomic_int *orphan = shared_memory(sizeof(*orphan));
	pid_t parent, child;

	IN_CHILD(parent) {
		IN_CHILD(child) {
			if (variant->changes_user)
				become_user(ALICE);
			*orphan = getpid();
			sleep(PATIENCE_MS / 1000);
		}
		EXPECT_TRUE(EVENTUALLY(*orphan));
	}
	ASSERT_EQ(0, wait_for(parent));
	EXPECT_EQ(128 + SIGKILL, wait_for(*orphan));
}

TEST_HARNESS_MAIN
