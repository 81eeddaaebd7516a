/* SPDX-License-Identifier: GPL-2.0-only */
/* The part of fail_nth.c that has to do with cgroups. */
#include "cgroups.h"

/* Each try gets new cgroups, for which the module has to make entries. */
static void renew_cgroups(struct call_args *args)
{
	leave_cgroup();
	close(args->fd);
	remove_cgroup("/new");
	enter_cgroup("/new/job");
	args->fd = open(cgroup_dir("/new"), O_PATH | O_CLOEXEC);
}

static int64_t limit_cgroup(struct call_args *args)
{
	return talk(cgroup_quota_request(args->family, args->fd, GRANULE));
}

static int64_t ask_for_quota(struct call_args *args)
{
	struct quota_answer answer;

	return ask_quota(args->c.fd, GRANULE, &answer);
}

/* A refusal is logged as an event, which takes memory and has references to cgroups. */
static int64_t exceed_quota(struct call_args *args)
{
	int64_t err = grant(&args->c, 2 * GRANULE);

	return err == -EDQUOT ? 0 : err;
}

TEST_F_TIMEOUT(pool, cgroups, 600)
{
	struct call_args args = { .family = genl_family(genl_socket()), .fd = dup(0) };

	FAIL_EACH(args, open_device, close_result, .before = renew_cgroups);
	FAIL_EACH(args, limit_cgroup, .other_errno = ENFILE, .before = renew_cgroups);

	ASSERT_EQ(0, set_cgroup_quota("/job", GRANULE));
	args.c = client_in("/job/step", 0);
	FAIL_EACH(args, ask_for_quota);
	FAIL_EACH(args, exceed_quota);
	FAIL_EACH(args, make_anonymous, close_result);
	args.command = TDMA_CMD_GET_CGROUPS;
	FAIL_EACH(args, dump, .other_errno = ENFILE);
	EXPECT_EQ(0, cgroup_charged(""));

	/* No failure has left a reference to a cgroup. */
	client_close(&args.c);
	ASSERT_TRUE(remove_cgroup("/new") && remove_cgroup("/job"));
	close(args.fd);
	EXPECT_TRUE(EVENTUALLY(!dying_cgroups()));
	EXPECT_TRUE(remove_cgroup(""));
}

/* Cgroups' ids count up, so sooner or later one needs a new node. */
TEST_F_TIMEOUT(pool, cgroups_with_no_array_nodes, 300)
{
	int sock = genl_socket(), family = genl_family(sock), result = 0;
	char name[16];

	set_up_injection(false);
	for (int i = 0; i < 100 && result >= 0; i++) {
		struct genl_request request;

		snprintf(name, sizeof(name), "/%d", i);
		make_cgroup(name);
		request = cgroup_quota_request(family, open(cgroup_dir(name), O_PATH), GRANULE);
		ASSERT_TRUE(fail_array_nodes(true));
		result = genl_talk(sock, &request, NULL, NULL);
		ASSERT_TRUE(fail_array_nodes(false));
		EXPECT_EQ(result < 0 ? i : i + 1, genl_dump(TDMA_CMD_GET_CGROUPS, NULL, NULL));
	}
	EXPECT_EQ(-ENOMEM, result);
	EXPECT_EQ(0, set_cgroup_quota(name, GRANULE));
	EXPECT_TRUE(remove_cgroup(""));
}
