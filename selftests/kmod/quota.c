// SPDX-License-Identifier: GPL-2.0-only
/* Per-user quotas. */
#include "kmod_test.h"

TEST_F(pool, a_quota_spans_all_of_a_users_opens)
{
	struct client first = client_open_as(ALICE), second = client_open_as(ALICE);
	struct client bob = client_open_as(BOB);

	ASSERT_TRUE(set_pool_file("quota_bytes", "8M"));
	EXPECT_EQ(-EDQUOT, grant(&first, 10 * MIB));
	ASSERT_EQ(0, grant_at(&first, 0, 8 * MIB));
	EXPECT_EQ(-EDQUOT, grant(&second, GRANULE));
	EXPECT_EQ(-EDQUOT, grant_at(&second, 32 * MIB, GRANULE));
	EXPECT_EQ(8 * MIB, info_of(second.fd).out_charged);
	EXPECT_EQ(8 * MIB, info_of(second.fd).out_quota);
	EXPECT_LE(0, grant(&bob, 8 * MIB));

	ASSERT_EQ(0, give_back(&first, 0, GRANULE));
	EXPECT_LE(0, grant(&second, GRANULE));
}

TEST_F(pool, the_opener_pays_whoever_uses_the_descriptor)
{
	struct client alice = client_open_as(ALICE), bob = client_open_as(BOB);
	pid_t child;

	IN_CHILD(child) {
		become_user(BOB);
		EXPECT_LE(0, grant(&alice, GRANULE));
	}
	ASSERT_EQ(0, wait_for(child));
	EXPECT_EQ(GRANULE, info_of(alice.fd).out_charged);
	EXPECT_EQ(0, info_of(bob.fd).out_charged);
}

TEST_F(pool, quarantine_and_exports_stay_charged_after_the_client_is_gone)
{
	struct client alice = client_open_as(ALICE);
	int pin, dmabuf;

	ASSERT_TRUE(set_pool_file("quota_bytes", "4M"));
	ASSERT_EQ(0, grant_at(&alice, 0, 2 * GRANULE));
	pin = pin_page(alice.window);
	dmabuf = export_at(&alice, GRANULE, GRANULE);
	ASSERT_LE(0, dmabuf);
	client_close(&alice);

	alice = client_open_as(ALICE);
	EXPECT_EQ(-EDQUOT, grant(&alice, GRANULE));
	close(pin);
	EXPECT_LE(0, grant(&alice, GRANULE));
	EXPECT_EQ(-EDQUOT, grant(&alice, GRANULE));
	close(dmabuf);
	EXPECT_TRUE(EVENTUALLY(grant(&alice, GRANULE) >= 0));
}

TEST_F(pool, a_quota_changes_while_running_and_takes_nothing_away)
{
	struct client alice = client_open_as(ALICE);

	ASSERT_EQ(0, grant_at(&alice, 0, 8 * MIB));
	ASSERT_TRUE(set_pool_file("quota_bytes", "0"));
	EXPECT_EQ(-EDQUOT, grant(&alice, GRANULE));
	EXPECT_EQ(0, peek(alice.window + 8 * MIB - 1));

	ASSERT_TRUE(set_pool_file("quota_bytes", "11M"));
	EXPECT_LE(0, grant(&alice, GRANULE));
	EXPECT_EQ(-EDQUOT, grant(&alice, GRANULE));
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
