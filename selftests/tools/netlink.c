// SPDX-License-Identifier: GPL-2.0-only
/* The netlink family's dumps and quotas, and what each reader may see of them. */
#include <sched.h>

#include "sample_pool.h"

/* From and to are in granules. */
#define EXPECT_EXTENT(index, from, to, state, uid) do {		\
	const uint64_t *got_ = replies[index].value;			\
	uint64_t end_ = got_[TDMA_A_OFFSET] + got_[TDMA_A_LENGTH];	\
									\
	EXPECT_EQ((from) * GRANULE, got_[TDMA_A_OFFSET]);		\
	EXPECT_EQ((to) * GRANULE, end_);				\
	EXPECT_EQ(TDMA_EXTENT_##state, got_[TDMA_A_STATE]);		\
	EXPECT_EQ(uid, got_[TDMA_A_UID]);				\
} while (0)

TEST_F(fresh, pools_agree_with_sysfs)
{
	make_sample_pool();
	ASSERT_TRUE(set_pool_file("quota_bytes", "1G"));
	ASSERT_TRUE(EVENTUALLY(!sysfs_counter("dirty_bytes")));
	ASSERT_EQ(2, DUMP(POOLS));
	EXPECT_EQ(32 * MIB, GOT(0, TOTAL_BYTES));
	EXPECT_EQ(12 * MIB, GOT(0, FREE_BYTES));
	EXPECT_EQ(16 * MIB, GOT(0, USED_BYTES));
	EXPECT_EQ(4 * MIB, GOT(0, IDLE_BYTES));
	EXPECT_EQ(GRANULE, GOT(0, EXPORTED_BYTES));
	EXPECT_EQ(GRANULE, GOT(0, QUARANTINED_BYTES));
	EXPECT_EQ(8 * MIB, GOT(0, LARGEST_FREE_BYTES));
	EXPECT_EQ(sysfs_counter("peak_used_bytes"), GOT(0, PEAK_USED_BYTES));
	EXPECT_EQ(sysfs_counter("allocations"), GOT(0, ALLOCATIONS));
	EXPECT_EQ(sysfs_counter("clients"), GOT(0, CLIENTS));
	EXPECT_EQ(1024 * MIB, GOT(0, QUOTA_BYTES));

	ASSERT_EQ(1, DUMP(POOLS, U32(POOL, 1)));
	EXPECT_EQ(1, GOT(0, POOL));
	EXPECT_EQ(4 * MIB, GOT(0, FREE_BYTES));
	EXPECT_EQ(1, DUMP(POOLS, U32(POOL, 0)));
}

TEST_F(fresh, root_sees_every_holder)
{
	struct sample_pool sample = make_sample_pool();

	ASSERT_EQ(2, DUMP(CLIENTS));
	EXPECT_EQ(getpid(), GOT(0, PID));
	EXPECT_STREQ("train", replies[0].name);
	EXPECT_EQ(ALICE, GOT(0, UID));
	EXPECT_EQ(12 * MIB, GOT(0, USED_BYTES));
	EXPECT_EQ(4 * MIB, GOT(0, IDLE_BYTES));
	EXPECT_EQ(GRANULE, GOT(0, EXPORTED_BYTES));
	EXPECT_EQ(GRANULE, GOT(0, QUARANTINED_BYTES));
	EXPECT_EQ(BOB, GOT(1, UID));
	EXPECT_EQ(4 * MIB, GOT(1, USED_BYTES));
	EXPECT_EQ(0, GOT(1, IDLE_BYTES));

	ASSERT_EQ(8, DUMP(MAP));
	EXPECT_EXTENT(0, 0, 4, USED, ALICE);
	EXPECT_EXTENT(1, 4, 6, IDLE, ALICE);
	EXPECT_EXTENT(2, 6, 7, EXPORTED, ALICE);
	EXPECT_EXTENT(3, 7, 8, QUARANTINED, ALICE);
	EXPECT_EXTENT(4, 8, 10, FREE, ABSENT);
	EXPECT_EXTENT(5, 10, 12, USED, BOB);
	EXPECT_EXTENT(6, 12, 16, FREE, ABSENT);
	EXPECT_EXTENT(7, 0, 2, FREE, ABSENT);
	EXPECT_STREQ("serve", replies[5].name);

	client_close(&sample.alice);
	ASSERT_LE(3, DUMP(MAP));
	EXPECT_EXTENT(2, 7, 8, QUARANTINED, ALICE);
	EXPECT_EQ(ABSENT, GOT(2, CLIENT));
	ASSERT_EQ(2, DUMP(USERS));
	EXPECT_EQ(0, GOT(0, CLIENTS));
	EXPECT_EQ(2 * GRANULE, GOT(0, CHARGED_BYTES));
}

static void expect_bobs_view(struct __test_metadata *_metadata, uid_t bob)
{
	ASSERT_EQ(1, DUMP(CLIENTS));
	EXPECT_EQ(2, GOT(0, CLIENT));
	ASSERT_EQ(1, DUMP(USERS));
	EXPECT_EQ(bob, GOT(0, UID));
	ASSERT_EQ(6, DUMP(MAP, U32(POOL, 0)));
	EXPECT_EXTENT(0, 0, 6, USED, ABSENT);
	EXPECT_EXTENT(2, 7, 8, QUARANTINED, ABSENT);
	EXPECT_EXTENT(4, 10, 12, USED, bob);
	EXPECT_EQ(ABSENT, GOT(0, CLIENT));
	EXPECT_EQ(ABSENT, GOT(0, PID));
	EXPECT_EQ(ABSENT, GOT(0, NAME));
	EXPECT_EQ(-EPERM, SET_QUOTA(U32(POOL, 0), U32(UID, bob)));
	EXPECT_EQ(-EPERM, SET_QUOTA());
}

TEST_F(fresh, a_user_sees_only_their_own)
{
	make_sample_pool();
	become_user(BOB);
	expect_bobs_view(_metadata, BOB);
}

TEST_F(fresh, a_users_socket_gains_nothing_in_roots_hands)
{
	int fd;

	make_sample_pool();
	ASSERT_EQ(0, seteuid(BOB));
	fd = family_socket();
	ASSERT_EQ(0, seteuid(0));
	send_request(fd, family_id, TDMA_CMD_GET_CLIENTS, NLM_F_DUMP, ATTRS());
	ASSERT_EQ(1, receive_rest(fd));
	EXPECT_EQ(BOB, GOT(0, UID));
	send_request(fd, family_id, TDMA_CMD_SET_QUOTA, NLM_F_ACK, ATTRS());
	EXPECT_EQ(-EPERM, receive_rest(fd));
}

TEST_F(fresh, a_containers_root_is_a_user_with_pids_and_uids_of_its_own)
{
	struct client inner;
	pid_t child;

	make_sample_pool();
	ASSERT_EQ(0, chmod("/dev/tdma0", 0666));
	become_user(BOB);
	prctl(PR_SET_DUMPABLE, 1);
	ASSERT_EQ(0, unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET));
	ASSERT_LT(0, dprintf(open("/proc/self/uid_map", O_WRONLY), "0 %d 1\n", BOB));
	IN_CHILD(child) {
		expect_bobs_view(_metadata, 0);
		inner = client_open();
		EXPECT_EQ(-ENOMEM, grant(&inner, 64 * MIB));
		ASSERT_EQ(2, DUMP(CLIENTS));
		EXPECT_EQ(ABSENT, GOT(0, PID));
		EXPECT_EQ(ABSENT, GOT(0, NAME));
		EXPECT_EQ(1, GOT(1, PID));
	}
	ASSERT_EQ(0, wait_for(child));
	ASSERT_EQ(1, DUMP(EVENTS));
	EXPECT_EQ(child, GOT(0, PID));
}

TEST_F(fresh, a_long_dump_has_each_lasting_client_once)
{
	const int clients = 600, first = open_many_clients(clients), fd = family_socket();
	int parts = 0, lasting = 0, gone = 0, result;

	/* During the dump, close the clients with even ids from both ends, and open new ones. */
	send_request(fd, family_id, TDMA_CMD_GET_CLIENTS, NLM_F_DUMP, ATTRS());
	for (; (result = receive_part(fd)) > 0; parts++) {
		for (int i = 0; i < 10 && gone < clients / 4; i++, gone++) {
			close(first + 1 + 2 * gone);
			close(first + clients - 1 - 2 * gone);
			ASSERT_LE(0, open("/dev/tdma0", O_RDWR));
		}
	}
	ASSERT_EQ(0, result);
	EXPECT_LE(5, parts);
	for (int i = 0; i < reply_count; i++) {
		ASSERT_TRUE(!i || GOT(i - 1, CLIENT) < GOT(i, CLIENT));
		lasting += GOT(i, CLIENT) % 2 && GOT(i, CLIENT) <= (uint64_t)clients;
	}
	EXPECT_EQ(clients / 2, lasting);
}

TEST_F(unloaded, a_long_map_covers_the_pool_while_it_changes)
{
	struct client pair[2];
	uint64_t covered = 0;
	int fd, parts = 0;

	ASSERT_LOADS("size=256M");
	pair[0] = client_open();
	pair[1] = client_open();
	for (int i = 0; i < 128; i++)
		ASSERT_LE(0, grant_at(&pair[i % 2], i * GRANULE, GRANULE));

	fd = family_socket();
	send_request(fd, family_id, TDMA_CMD_GET_MAP, NLM_F_DUMP, ATTRS());
	client_close(&pair[0]);
	client_close(&pair[1]);
	EXPECT_EQ(-EWOULDBLOCK, unload());
	while (receive_part(fd) > 0)
		parts++;
	EXPECT_LE(1, parts);
	for (int i = 0; i < reply_count; covered += GOT(i++, LENGTH))
		ASSERT_EQ(covered, GOT(i, OFFSET));
	EXPECT_EQ(256 * MIB, covered);
	EXPECT_EQ(TDMA_EXTENT_USED, GOT(0, STATE));
	EXPECT_EQ(TDMA_EXTENT_FREE, GOT(reply_count - 1, STATE));
}

TEST_F(fresh, a_users_quota_overrides_the_default_until_cleared)
{
	struct client alice;

	ASSERT_TRUE(set_pool_file("quota_bytes", "2M"));
	ASSERT_EQ(0, SET_QUOTA(U32(POOL, 0), U32(UID, ALICE), U64(QUOTA_BYTES, 4 * MIB)));
	alice = client_open_as(ALICE);
	EXPECT_LE(0, grant(&alice, 4 * MIB));
	EXPECT_EQ(-EDQUOT, grant(&alice, GRANULE));
	ASSERT_EQ(1, DUMP(USERS));
	EXPECT_EQ(4 * MIB, GOT(0, QUOTA_BYTES));
	EXPECT_NE(ABSENT, GOT(0, OWN_QUOTA));

	ASSERT_EQ(0, SET_QUOTA(U32(POOL, 0), U32(UID, ALICE)));
	ASSERT_EQ(1, DUMP(USERS));
	EXPECT_EQ(2 * MIB, GOT(0, QUOTA_BYTES));
	EXPECT_EQ(ABSENT, GOT(0, OWN_QUOTA));

	/* Enough users to fill several buffers, up to the highest uid. Unloading must free them. */
	for (uint32_t uid = UINT32_MAX - 300; uid < UINT32_MAX; uid++)
		ASSERT_EQ(0, SET_QUOTA(U32(POOL, 1), U32(UID, uid), U64(QUOTA_BYTES, uid)));
	ASSERT_EQ(300, DUMP(USERS, U32(POOL, 1)));
	for (uint32_t i = 0; i < 300; i++)
		ASSERT_EQ(UINT32_MAX - 300 + i, GOT(i, QUOTA_BYTES));
}

TEST_F(fresh, wrong_requests_are_refused)
{
	EXPECT_EQ(-ENODEV, DUMP(MAP, U32(POOL, 2)));
	EXPECT_EQ(-ENODEV, DUMP(EVENTS, U32(POOL, UINT32_MAX)));
	EXPECT_EQ(-EINVAL, DUMP(CLIENTS, U32(UID, 0)));
	EXPECT_EQ(-EINVAL, DUMP(CLIENTS, U64(SEQUENCE, 1)));
	EXPECT_EQ(-EINVAL, DUMP(CLIENTS, U64(POOL, 0)));
	EXPECT_EQ(-EINVAL, DUMP(EVENTS, U32(SEQUENCE, 0)));
	EXPECT_EQ(-EINVAL, SET_QUOTA(U32(POOL, 0)));
	EXPECT_EQ(-EINVAL, SET_QUOTA(U32(UID, 0)));
	EXPECT_EQ(-EINVAL, SET_QUOTA(U32(POOL, 0), U32(UID, UINT32_MAX)));
	EXPECT_EQ(-ENODEV, SET_QUOTA(U32(POOL, 2), U32(UID, 0)));
	EXPECT_EQ(-EOPNOTSUPP, ask(TDMA_CMD_GET_POOLS, NLM_F_ACK, ATTRS()));
	EXPECT_EQ(-EOPNOTSUPP, ask(TDMA_CMD_NEW_EVENTS, NLM_F_ACK, ATTRS()));
	EXPECT_EQ(0, DUMP(USERS));
}

TEST_HARNESS_MAIN
