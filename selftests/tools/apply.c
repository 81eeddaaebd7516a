// SPDX-License-Identifier: GPL-2.0-only
/* tdmactl apply and check on a real module. config.sh has the file's syntax. */
#include <sys/statvfs.h>

#include "cgroups.h"
#include "run_tdmactl.h"
#include "tdmafs.h"

#define CONFIG	"/etc/tdma.conf"
#define FILES	MOUNT_POINT "/a b/files"
#define MOUNT	"mount '" FILES "' "
#define POOLS	"pool 0 size=32M\npool 1 size=4M\n"

static void configure(const char *text)
{
	FILE *file = fopen(CONFIG, "we");

	if (!file || fputs(text, file) < 0 || fclose(file))
		ksft_exit_fail_msg("cannot write " CONFIG "\n");
}

/* An empty /etc and an empty MOUNT_POINT, which end with the test, as its mounts do. */
static void isolate(void)
{
	if (use_private_mounts() || mount("none", "/etc", "tmpfs", 0, NULL) ||
	    mount("none", MOUNT_POINT, "tmpfs", 0, NULL))
		ksft_exit_fail_msg("cannot mount (errno %d)\n", errno);
}

static bool is_owned(const char *path, uid_t uid, gid_t gid, mode_t mode)
{
	struct stat64 now;

	return !stat64(path, &now) && now.st_uid == uid && now.st_gid == gid &&
	       (now.st_mode & ALLPERMS) == mode;
}

static uint64_t size_of_mount(void)
{
	struct statvfs64 now;

	return statvfs64(FILES, &now) ? 0 : now.f_blocks * now.f_bsize;
}

TEST_F(fresh, it_makes_all_that_is_named_once_and_follows_edits)
{
	isolate();
	configure(MOUNT "pool=5 size=8M uid=61000 gid=7 mode=2750\nquota default 6M\n"
		  "quota user 61000 10M pool=5\npool 0 size=16M\npool 1 size=4M\n"
		  "pool 5 size=16M max=64M layout=scattered gid=7 mode=0640\n");
	EXPECT_HAS(tdmactl("check"), "tdma.conf:4 is not applied: resize tdma0 from 32 MiB to 16");
	EXPECT_HAS(tdmactl("apply -n"), "planned pool       line 6: create tdma5: scattered");
	EXPECT_TRUE(access("/dev/tdma5", F_OK) && access(FILES, F_OK));
	EXPECT_EQ(32 * MIB, sysfs_counter("total_bytes"));

	EXPECT_RUNS("apply");
	EXPECT_EQ(8, occurrences(output, "done "));
	EXPECT_EQ(16 * MIB, sysfs_counter("total_bytes"));
	EXPECT_EQ(6 * MIB, sysfs_counter("quota_bytes"));
	EXPECT_TRUE(is_owned("/dev/tdma5", 0, 7, 0640) && is_owned(FILES, ALICE, 7, 02750));
	EXPECT_EQ(8 * MIB, size_of_mount());
	EXPECT_HAS(tdmactl("-t quota"), "5\t61000\t61000\t0\t0\t10485760\ttrue\n");
	ASSERT_EQ(0, close(create_file(FILES "/kept", 4 * MIB)));
	EXPECT_STREQ("ok      config     nothing to change\n", tdmactl("apply"));
	EXPECT_HAS(tdmactl("check"), CONFIG " is applied");

	configure(MOUNT "pool=5 size=12M nr_inodes=1k mode=0700\npool 0 size=16M\npool 1 size=4M\n"
		  "pool 5 size=32M layout=scattered uid=61001\n");
	EXPECT_RUNS("apply");
	EXPECT_EQ(4, occurrences(output, "done "));
	EXPECT_TRUE(is_owned("/dev/tdma5", BOB, 7, 0640) && is_owned(FILES, ALICE, 7, 0700));
	EXPECT_EQ(12 * MIB, size_of_mount());
	EXPECT_HAS(text_at("/proc/self/mounts"), "tdmafs rw,nosuid,nodev,");
	EXPECT_EQ(0, access(FILES "/kept", F_OK));
	EXPECT_HAS(tdmactl("apply"), "nothing to change");
}

TEST_F(fresh, it_reports_what_would_lose_files_and_does_the_rest)
{
	isolate();
	configure(POOLS MOUNT "pool=0\nmount " MOUNT_POINT "/old pool=0\npool 2 size=2M");
	EXPECT_RUNS("apply");
	ASSERT_EQ(0, close(create_file(FILES "/kept", 4 * MIB)));

	configure("pool 0 size=8M layout=scattered\npool 1 size=8M\n" MOUNT "pool=1\n"
		  "pool 3 size=2M\npool 4 size=1T\nmount " MOUNT_POINT "/new pool=4\n");
	EXPECT_HAS(tdmactl("apply"), "line 1: tdma0 is contiguous, not scattered\n");
	EXPECT_EQ(1, status);
	EXPECT_HAS(output, "line 2: tdma1 has a max of 4 MiB, so it cannot grow to 8 MiB\n");
	EXPECT_HAS(output, "line 3: " FILES " is a mount of tdma0, not tdma1\n");
	EXPECT_HAS(output, "line 5: cannot create tdma4");
	EXPECT_HAS(output, "/new: the pool could not be made\n");
	EXPECT_HAS(output, "no line names tdma2,");
	EXPECT_HAS(output, "no line names " MOUNT_POINT "/old,");
	EXPECT_FALSE(access(FILES "/kept", F_OK) || access("/dev/tdma2", F_OK) ||
		     access("/dev/tdma3", F_OK));
	EXPECT_EQ(32 * MIB, sysfs_counter("total_bytes"));
	EXPECT_HAS(tdmactl("check 0"), "tdma0 is contiguous, not scattered");
	EXPECT_FALSE(strstr(output, "tdma1 has"));
	EXPECT_HAS(tdmactl("apply --dry-run"), "destroy 0 && sudo tdmactl apply  #");
	/* Any other spelling counts as another file. */
	EXPECT_HAS(tdmactl("apply --dry-run /." CONFIG), "0 && sudo tdmactl apply /." CONFIG "  #");

	configure("pool 0 size=2M\n" MOUNT "pool=0 size=2M\n");
	EXPECT_HAS(tdmactl("apply"), "cannot resize tdma0 from 32 MiB to 2 MiB: ");
	EXPECT_HAS(output, "more than that is in use");
	EXPECT_EQ(0, access(FILES "/kept", F_OK));
}

TEST_F(fresh, a_bad_file_or_an_ordinary_user_changes_nothing)
{
	static const char * const mistakes[][2] = {
		{ "pool 2 size=1 G", CONFIG ":2: 'G' is not NAME=VALUE" },
		{ "mount /dev/shm/a pool=9", CONFIG ":2: there is no pool tdma9, and no line" },
		{ "pool 2 size=2M node=77", CONFIG ":2: this machine has no NUMA node 77" },
		{ "quota cgroup /proc 1G", CONFIG ":2: '/proc' is not a cgroup" },
	};
	char text[100];

	isolate();
	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++) {
		snprintf(text, sizeof(text), "pool 0 size=8M\n%s", mistakes[i][0]);
		configure(text);
		EXPECT_HAS(tdmactl("apply"), mistakes[i][1]);
		EXPECT_EQ(2, status);
	}
	EXPECT_HAS(tdmactl("check"), "'/proc' is not a cgroup");

	configure("pool 0 size=8M");
	become_user(BOB);
	EXPECT_HAS(tdmactl("apply"), "only the host's root can");
	EXPECT_HAS(tdmactl("apply -n"), "resize tdma0 from 32 MiB to 8 MiB");
	EXPECT_EQ(32 * MIB, sysfs_counter("total_bytes"));
}

TEST_F(fresh, runs_at_the_same_time_mount_once)
{
	pid_t runs[3];

	isolate();
	configure(POOLS "pool 2 size=8M\n" MOUNT "pool=2");
	for (size_t i = 0; i < ARRAY_SIZE(runs); i++)
		IN_CHILD(runs[i])
			EXPECT_RUNS("apply");
	for (size_t i = 0; i < ARRAY_SIZE(runs); i++)
		EXPECT_EQ(0, wait_for(runs[i]));
	EXPECT_EQ(1, occurrences(text_at("/proc/self/mounts"), " tdmafs "));
}

/* The mount table has four bytes for each space. */
TEST_F(fresh, a_mount_with_a_long_line_or_no_source_is_recognized)
{
	char path[1300], text[1400];

	isolate();
	snprintf(path, sizeof(path), MOUNT_POINT "/%240s/%240s/%240s/%240s/%240s", "a", "b", "c",
		 "d", "e");
	snprintf(text, sizeof(text), POOLS "mount '%s' pool=1 size=2M", path);
	configure(text);
	EXPECT_RUNS("apply");
	EXPECT_HAS(tdmactl("apply"), "nothing to change");
	EXPECT_HAS(tdmactl("destroy 1"), path);

	ASSERT_EQ(0, mkdir(MOUNT_POINT "/bare", 0700));
	ASSERT_EQ(0, mount("", MOUNT_POINT "/bare", "tdmafs", 0, "pool=1"));
	EXPECT_HAS(tdmactl("apply"), "no line names " MOUNT_POINT "/bare,");
}

TEST_F(fresh, a_cgroups_quota_is_set_if_it_exists)
{
	uint64_t id;

	isolate();
	configure(POOLS "quota cgroup " CGROUP_MOUNT TEST_CGROUP "/a\\x2db.slice 4M");
	EXPECT_HAS(tdmactl("apply"), "line 3: cannot find the cgroup");
	EXPECT_EQ(1, status);

	id = make_cgroup("/a\\x2db.slice");
	EXPECT_HAS(tdmactl("apply"), "done    quota ");
	EXPECT_EQ(4 * MIB, cgroup_usage(id).quota);
	EXPECT_HAS(tdmactl("apply"), "nothing to change");
	EXPECT_TRUE(remove_cgroup(""));
}

/* check.sh has the other findings, but runs only on x86. */
TEST_F(fresh, check_says_how_a_granule_is_mapped)
{
	char wanted[80] = "ok      hugepages  huge mappings are on\n";

	if (getpagesize() > 4096)
		snprintf(wanted, sizeof(wanted),
			 "ok      hugepages  one fault maps 2 MiB, in pages of %d KiB\n",
			 getpagesize() / 1024);
	EXPECT_HAS(tdmactl("check"), wanted);
}

int main(int argc, char **argv)
{
	return run_without_modprobe(argc, argv);
}
