// SPDX-License-Identifier: GPL-2.0-only
/* Events, tracepoints and fdinfo. */
#include <poll.h>
#include <sched.h>

#include "sample_pool.h"

#define KEPT		512
#define KEPT_PER_USER	128
#define TRACING		"/sys/kernel/tracing/instances/tdma-test"

TEST_F(fresh, a_failure_says_who_what_and_why)
{
	struct sample_pool sample = make_sample_pool();
	uint64_t before = time(NULL);

	*sample.alice.idle = 0;
	EXPECT_EQ(-ENOMEM, GRANT(&sample.bob, .length = 14 * MIB, .flags = TDMA_IOC_ALLOC_TRY));
	EXPECT_EQ(-EINVAL, grant(&sample.bob, 1));
	EXPECT_EQ(-ENOMEM, grant(&sample.bob, 14 * MIB));
	EXPECT_EQ(-ETIMEDOUT, GRANT(&sample.bob, .length = 10 * MIB, .align = 4 * MIB,
				    .timeout_ms = 30));
	EXPECT_EQ(-EBUSY, grant_at(&sample.bob, GRANULE, GRANULE));
	ASSERT_TRUE(set_pool_file("quota_bytes", "16M"));
	EXPECT_EQ(-EDQUOT, grant(&sample.alice, GRANULE));
	close(sample.pin);
	client_close(&sample.bob);

	ASSERT_EQ(4, DUMP(EVENTS));
	EXPECT_EQ(TDMA_EVENT_ALLOC_FAILED, GOT(0, EVENT));
	EXPECT_LE(before, GOT(0, TIME_NS) / 1000000000);
	EXPECT_EQ(getpid(), GOT(0, PID));
	EXPECT_STREQ("serve", replies[0].name);
	EXPECT_EQ(BOB, GOT(0, UID));
	EXPECT_EQ(ENOMEM, GOT(0, ERROR));
	EXPECT_EQ(14 * MIB, GOT(0, LENGTH));
	EXPECT_EQ(12 * MIB, GOT(0, FREE_BYTES));
	EXPECT_EQ(ABSENT, GOT(0, WAITED_MS));
	EXPECT_EQ(ENOSPC, GOT(1, ERROR));
	EXPECT_EQ(4 * MIB, GOT(1, ALIGN));
	EXPECT_EQ(8 * MIB, GOT(1, LARGEST_FREE_BYTES));
	EXPECT_TRUE(GOT(1, WAITED_MS) >= 30 && GOT(1, WAITED_MS) < PROMPT_MS);
	EXPECT_EQ(EBUSY, GOT(2, ERROR));
	EXPECT_EQ(GRANULE, GOT(2, OFFSET));
	EXPECT_EQ(EDQUOT, GOT(3, ERROR));
	EXPECT_EQ(16 * MIB, GOT(3, CHARGED_BYTES));
	EXPECT_EQ(16 * MIB, GOT(3, QUOTA_BYTES));

	EXPECT_EQ(1, DUMP(EVENTS, U64(SEQUENCE, 3)));
	EXPECT_EQ(0, DUMP(EVENTS, U64(SEQUENCE, UINT64_MAX)));
	EXPECT_EQ(0, DUMP(EVENTS, U32(POOL, 1)));
	become_user(ALICE);
	ASSERT_EQ(1, DUMP(EVENTS));
	EXPECT_EQ(4, GOT(0, SEQUENCE));
	EXPECT_EQ(ABSENT, GOT(0, LOST));
}

static void fail_often(uid_t uid, int times)
{
	struct client client = client_open_as(uid);

	while (times--)
		grant(&client, 64 * MIB);
	client_close(&client);
}

TEST_F(fresh, a_job_that_fails_in_a_loop_floods_no_log)
{
	int kmsg = open("/dev/kmsg", O_RDONLY | O_NONBLOCK);

	lseek(kmsg, 0, SEEK_END);
	fail_often(BOB, 1);
	fail_often(ALICE, 1000);
	read_module_log(kmsg);
	EXPECT_STREQ("", load_log);

	ASSERT_EQ(1 + KEPT_PER_USER, DUMP(EVENTS));
	EXPECT_EQ(BOB, GOT(0, UID));
	EXPECT_EQ(1000 - KEPT_PER_USER, GOT(1, LOST));
	for (int i = 2; i < reply_count; i++) {
		ASSERT_EQ(GOT(i - 1, SEQUENCE) + 1, GOT(i, SEQUENCE));
		ASSERT_EQ(ABSENT, GOT(i, LOST));
	}

	for (uid_t uid = 1; uid <= 6; uid++)
		fail_often(uid, 100);
	ASSERT_EQ(KEPT, DUMP(EVENTS));
	EXPECT_EQ(1601 - KEPT, GOT(0, LOST));
}

TEST_F(fresh, a_listener_in_any_namespace_hears_only_that_there_is_news)
{
	struct client client = client_open();
	struct pollfd listener = { .events = POLLIN };
	char message[256];

	ASSERT_EQ(0, unshare(CLONE_NEWNET));
	become_user(BOB);
	listener.fd = family_socket();
	ASSERT_EQ(0, setsockopt(listener.fd, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, &events_group,
				sizeof(events_group)));
	EXPECT_EQ(-ENOMEM, grant(&client, 64 * MIB));
	ASSERT_EQ(1, poll(&listener, 1, PATIENCE_MS));
	ASSERT_EQ(NLMSG_LENGTH(GENL_HDRLEN), recv(listener.fd, message, sizeof(message), 0));
	EXPECT_EQ(TDMA_CMD_NEW_EVENTS, message[NLMSG_HDRLEN]);
	EXPECT_EQ(0, DUMP(EVENTS));
}

/*
 * Count pool 0's events. One worker checks the pools in order, so provoke an event in pool 1 and
 * wait for it: by then pool 0 has been checked.
 */
static int low_events_of_first_pool(void)
{
	int before = DUMP(EVENTS, U32(POOL, 1));
	struct client second = take_whole_pool(1);

	if (!EVENTUALLY(DUMP(EVENTS, U32(POOL, 1)) > before))
		return -1;
	client_close(&second);
	return DUMP(EVENTS, U32(POOL, 0));
}

TEST_F(fresh, low_memory_is_said_once_until_it_recovers)
{
	struct client client = client_open();

	ASSERT_EQ(0, grant_at(&client, 0, 14 * GRANULE));
	*client.idle = 1;
	ASSERT_LE(0, grant_at(&client, 14 * GRANULE, GRANULE));
	EXPECT_EQ(0, low_events_of_first_pool());

	ASSERT_LE(0, grant_at(&client, 15 * GRANULE, GRANULE));
	ASSERT_EQ(1, low_events_of_first_pool());
	EXPECT_EQ(TDMA_EVENT_MEMORY_LOW, GOT(0, EVENT));
	EXPECT_EQ(GRANULE, GOT(0, IDLE_BYTES));

	*client.idle = 0;
	ASSERT_EQ(0, give_back(&client, 0, 3 * GRANULE));
	ASSERT_EQ(0, grant_at(&client, 0, 3 * GRANULE));
	EXPECT_EQ(1, low_events_of_first_pool());

	ASSERT_EQ(0, give_back(&client, 0, 4 * GRANULE));
	ASSERT_EQ(0, grant_at(&client, 0, 4 * GRANULE));
	EXPECT_EQ(2, low_events_of_first_pool());
	become_user(BOB);
	EXPECT_EQ(2, DUMP(EVENTS, U32(POOL, 0)));
}

TEST_F(fresh, a_lasting_quarantine_is_said_once_for_its_run)
{
	struct client alice = named_client("train", ALICE);
	int64_t start = now_ms();
	int short_pin;

	ASSERT_EQ(0, grant_at(&alice, 0, 4 * GRANULE));
	short_pin = pin_page(alice.window);
	pin_page(alice.window + GRANULE);
	pin_page(alice.window + 2 * GRANULE);
	ASSERT_EQ(0, give_back(&alice, 0, 4 * GRANULE));
	close(short_pin);

	sleep(4);
	ASSERT_TRUE(EVENTUALLY(DUMP(EVENTS) > 0));
	EXPECT_LE(5000, now_ms() - start);
	usleep(600000);		/* two more polls */
	ASSERT_EQ(1, DUMP(EVENTS));
	EXPECT_EQ(TDMA_EVENT_QUARANTINE, GOT(0, EVENT));
	EXPECT_EQ(ALICE, GOT(0, UID));
	EXPECT_STREQ("train", replies[0].name);
	EXPECT_EQ(GRANULE, GOT(0, OFFSET));
	EXPECT_EQ(2 * GRANULE, GOT(0, LENGTH));
}

TEST_F(fresh, fdinfo_shows_a_clients_usage)
{
	struct sample_pool sample = make_sample_pool();
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", sample.alice.fd);
	EXPECT_HAS(text_at(path),
		   "tdma-pool:\t0\ntdma-client:\t1\ntdma-used-bytes:\t12582912\n");
	EXPECT_HAS(text_at(path), "tdma-idle-bytes:\t4194304\ntdma-exported-bytes:\t2097152\n");
	EXPECT_HAS(text_at(path), "tdma-quarantined-bytes:\t2097152\n");

	close(sample.pin);
	ASSERT_EQ(4 * GRANULE, grant_at(&sample.bob, 4 * GRANULE, GRANULE));
	EXPECT_HAS(text_at(path), "used-bytes:\t10485760\ntdma-idle-bytes:\t2097152\n");
	EXPECT_TRUE(EVENTUALLY(strstr(text_at(path), "tdma-quarantined-bytes:\t0\n")));
}

TEST_F(fresh, tracepoints_follow_a_granule)
{
	struct client first = client_open(), second = client_open();
	const char *trace;

	ASSERT_EQ(0, mkdir(TRACING, 0700));
	/* Recording names would patch the scheduler, which can crash an emulated guest. */
	EXPECT_EQ(0, write_file(TRACING "/trace_options", "norecord-cmd"));
	EXPECT_EQ(0, write_file(TRACING "/events/tdma/enable", "1"));
	EXPECT_EQ(0, grant_at(&first, 0, 2 * GRANULE));
	*first.idle = 2;
	EXPECT_EQ(GRANULE, grant_at(&second, GRANULE, GRANULE));
	EXPECT_EQ(-ENOMEM, grant(&second, 30 * MIB));
	EXPECT_EQ(0, give_back(&second, GRANULE, GRANULE));
	client_close(&first);
	trace = text_at(TRACING "/trace");
	EXPECT_EQ(0, rmdir(TRACING));

	EXPECT_HAS(trace, "tdma_alloc: pool=0 client=1 offset=0 length=4194304\n");
	EXPECT_HAS(trace, "tdma_reclaim: pool=0 client=1 offset=2097152 length=2097152\n");
	EXPECT_HAS(trace, "tdma_free: pool=0 client=1 offset=2097152 length=2097152\n");
	EXPECT_HAS(trace, "tdma_alloc_failed: pool=0 client=2 length=31457280 align=2097152 ");
	EXPECT_HAS(trace, " free=29360128 largest_free=29360128 error=ENOMEM\n");
	EXPECT_HAS(trace, "tdma_free: pool=0 client=2 offset=2097152 length=2097152\n");
	EXPECT_HAS(trace, "tdma_free: pool=0 client=1 offset=0 length=2097152\n");
}

TEST_HARNESS_MAIN
