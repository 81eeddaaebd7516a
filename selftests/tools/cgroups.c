// SPDX-License-Identifier: GPL-2.0-only
/* Cgroups in tdmactl's commands. */
#include "cgroups.h"
#include "tdmafs.h"
#include "run_tdmactl.h"

#define TOP	"/sys/fs/cgroup/tdma-test"

/* AWKWARD_NAME without its newline, which the kernel refuses, and with words for a shell. */
#define ODD		"/\"\033[1m\\\xff\xc2\x9b\xe2\x80\xae\t'$(false);x"
#define ODD_SHOWN	"/\"\\x1b[1m\\x5c\\xff\\xc2\\x9b\\xe2\\x80\\xae\\x09'$(false);x"
#define ODD_JSON	"/\\\"\\u001b[1m\\\\\\ufffd\\u009b\\u202e\\u0009'$(false);x\""

FIXTURE(jobs) {};

FIXTURE_SETUP(jobs)
{
	if (!getenv("TDMA_KO"))
		SKIP(return, "TDMA_KO does not name a module to load");
	ASSERT_TRUE(EVENTUALLY(try_unload()));
	ASSERT_LOADS("size=32M,32M");
	prctl(PR_SET_NAME, "train");
}

FIXTURE_TEARDOWN_PARENT(jobs)
{
	EXPECT_TRUE(!getenv("TDMA_KO") || (EVENTUALLY(try_unload()) && remove_cgroup("")));
}

/* Give the fix in the last output to a shell, as a user would. */
static int run_fix(void)
{
	char fix[512], command[600];
	pid_t shell;

	if (sscanf(strstr(output, "sudo ") ?: "", "sudo tdmactl %511[^\n]", fix) != 1)
		return -1;
	snprintf(command, sizeof(command), TDMACTL " %s", fix);
	IN_CHILD(shell)
		_exit(execl("/bin/bash", "bash", "-c", command, NULL));
	return wait_for(shell);
}

TEST_F(jobs, why_names_the_quota_and_a_fix_that_works)
{
	struct client a = client_in("/p/a", 0), b = client_in("/p/b", 1);

	EXPECT_STREQ("", tdmactl("quota cgroup " TOP "/p/ 8m"));
	ASSERT_LE(0, grant(&b, 6 * MIB));
	ASSERT_EQ(-EDQUOT, grant(&a, 4 * MIB));
	EXPECT_HAS(tdmactl("why"), "user root) in cgroup /tdma-test/p/a was refused 4 MiB\n");
	EXPECT_HAS(output, "over quota: cgroup /tdma-test/p held 6 MiB, and may hold 8 MiB\n");
	EXPECT_HAS(output, "  train, cgroup /tdma-test/p/b\n");
	EXPECT_HAS(output, "sudo tdmactl quota cgroup " TOP "/p 10M\n");
	EXPECT_EQ(0, run_fix());
	EXPECT_LE(0, grant(&a, 4 * MIB));
	EXPECT_HAS(tdmactl("quota"), "\n   10 MiB    10 MiB  /tdma-test/p\n");
	EXPECT_HAS(tdmactl("quota cgroup"), "\n    4 MiB       max  /tdma-test/p/a\n");

	/* The job has ended. Its event still has the names, and its memory is the parent's. */
	ASSERT_TRUE(remove_cgroup("/p"));
	EXPECT_HAS(tdmactl("-j why"), "\"cgroup\":\"/tdma-test/p/a\",");
	EXPECT_HAS(output, "\"quota_cgroup\":\"/tdma-test/p\",");
	EXPECT_HAS(output, "\"cgroup_charged_bytes\":6291456,\"cgroup_quota_bytes\":8388608}");
	EXPECT_EQ(2, occurrences(output, "\"cgroup\":\"/tdma-test\","));
	EXPECT_HAS(tdmactl("why"), "a quota of at least 10M; its cgroup has gone");
}

TEST_F(jobs, a_users_quota_is_not_blamed_on_a_cgroup)
{
	struct client a = client_in("/a", 0);

	ASSERT_EQ(0, set_cgroup_quota("/a", 8 * MIB));
	ASSERT_TRUE(set_pool_file("quota_bytes", "2M"));
	ASSERT_EQ(-EDQUOT, grant(&a, 4 * MIB));
	EXPECT_HAS(tdmactl("events -1"), "over quota: the user held 0, and may hold 2 MiB\n");
}

TEST_F(jobs, a_job_that_fails_in_a_loop_spares_the_events_of_its_users_other_jobs)
{
	struct client quiet = client_in("/quiet", 0), loud = client_in("/loud", 0);

	ASSERT_EQ(0, set_cgroup_quota("", 0));
	ASSERT_EQ(-EDQUOT, grant(&quiet, GRANULE));
	for (int i = 0; i < 300; i++)
		ASSERT_EQ(-EDQUOT, grant(&loud, GRANULE));
	EXPECT_HAS(tdmactl("why"), "in cgroup /tdma-test/quiet was refused");
}

TEST_F(jobs, a_file_and_the_metrics_show_who_pays)
{
	struct client a = client_in("/a", 0), b = client_in("/b", 0);

	ASSERT_EQ(0, set_cgroup_quota("/a", 6 * MIB));
	ASSERT_LE(0, grant(&a, 2 * MIB) | grant(&b, 8 * MIB) | create_anonymous(&a, 4 * MIB));
	EXPECT_HAS(tdmactl("map 0"), "anonymous file (user root) of cgroup /tdma-test/a, open in");
	EXPECT_HAS(tdmactl("metrics"), "\ntdma_cgroup_quota_bytes{cgroup=\"/tdma-test/a\",");
	EXPECT_EQ(1, occurrences(output, "\ntdma_cgroup_quota_bytes{"));
	EXPECT_EQ(4, occurrences(output, "\ntdma_cgroup_charged_bytes{"));
	EXPECT_EQ(2, occurrences(output, "\ntdma_cgroup_program_used_bytes{"));
	EXPECT_HAS(output, "file_bytes{pool=\"0\",uid=\"0\",user=\"root\",cgroup=\"/tdma-test/a");
	EXPECT_HAS(output, "user=\"root\",name=\"train\"} 10485760\n");
}

TEST_F(jobs, a_name_stays_text)
{
	static const char * const commands[] = {
		"clients", "map", "events -1", "why", "quota", "quota cgroup -t",
	};
	struct client odd = client_in(ODD, 0);

	ASSERT_EQ(0, set_cgroup_quota(ODD, GRANULE));
	ASSERT_LE(0, grant(&odd, GRANULE));
	ASSERT_EQ(-EDQUOT, grant(&odd, GRANULE));
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		EXPECT_HAS(tdmactl(commands[i]), ODD_SHOWN);
		EXPECT_FALSE(strpbrk(output, "\033\xff\x9b\xae"));
	}
	EXPECT_HAS(tdmactl("-j clients"), "\"cgroup\":\"/tdma-test" ODD_JSON);
	EXPECT_HAS(tdmactl("metrics"), "cgroup=\"/tdma-test/\\\"\\\\x1b[1m\\\\x5c\\\\xff");
	tdmactl("why");
	EXPECT_EQ(0, run_fix());
	EXPECT_LE(0, grant(&odd, GRANULE));
}

TEST_F(jobs, long_paths_are_cut_and_no_holder_is_left_out)
{
	char name[2000];

	memset(name, 'x', sizeof(name) - 1);
	name[sizeof(name) - 1] = '\0';
	for (size_t at = 0; at < sizeof(name) - 1; at += 200)
		name[at] = '/';
	ASSERT_EQ(0, set_cgroup_quota(name, 0));
	enter_cgroup(name);
	for (int i = 0; i < 40; i++) {
		struct client client = client_open();

		ASSERT_EQ(-EDQUOT, grant(&client, GRANULE));
	}
	EXPECT_EQ(40, occurrences(tdmactl("clients"), "xx...\n"));
	EXPECT_EQ(80, occurrences(tdmactl("events -1j"), "xx...\""));
	EXPECT_EQ(40, genl_dump(TDMA_CMD_GET_EVENTS, NULL, NULL));
}

TEST_F(jobs, a_container_sees_no_name_outside_it)
{
	struct client inside, secret;

	ASSERT_EQ(0, set_cgroup_quota("/secret", 4 * MIB) ?: set_cgroup_quota("/other", 0));
	enter_cgroup("/secret/sibling");
	secret = client_open_as(ALICE);
	enter_cgroup("/secret/box");
	inside = client_open_as(ALICE);
	ASSERT_LE(0, grant(&secret, GRANULE) | grant(&inside, GRANULE));
	ASSERT_EQ(-EDQUOT, grant(&inside, GRANULE));
	ASSERT_EQ(0, unshare(CLONE_NEWCGROUP));
	EXPECT_HAS(tdmactl("clients"), "cgroup /../sibling\n");

	become_user(ALICE);
	EXPECT_HAS(tdmactl("why"), "outside this cgroup namespace) held 4 MiB, and may hold 4 MiB");
	EXPECT_FALSE(strstr(output, "secret") || strstr(output, "sibling"));
	/* The root, TEST_CGROUP, /secret and the container's own. */
	EXPECT_EQ(4, occurrences(tdmactl("quota cgroup -j"), "\"cgroup_id\""));
	EXPECT_EQ(3, occurrences(output, "\"cgroup\":null"));
}

TEST_F(jobs, a_wrong_directory_is_named)
{
	EXPECT_HAS(tdmactl("quota cgroup /sys/fs 1G"), "'/sys/fs': it is not a cgroup;");
	EXPECT_EQ(1, status);
	EXPECT_HAS(tdmactl("quota cgroup " TOP " 1G"), "there is no such cgroup;");
	EXPECT_HAS(tdmactl("quota cgroup " CGROUP_MOUNT " 1G -p 0"), "it takes no --pool\n");
	EXPECT_EQ(2, status);
	become_user(BOB);
	EXPECT_HAS(tdmactl("quota cgroup " CGROUP_MOUNT " 1G"), "only the host's root can\n");
}

int main(int argc, char **argv)
{
	return run_without_modprobe(argc, argv);
}
