// SPDX-License-Identifier: GPL-2.0-only
/* What operating.md says of RSS and the OOM killer, with a holder of pool memory and a runaway. */
#include "cgroups.h"
#include "kmod_load.h"

#define HELD		(300 * MIB)
#define LIMIT		"100M"
#define KILLED		(128 + SIGKILL)
#define CONSOLE_LEVEL	"/proc/sys/kernel/printk"

FIXTURE(job) {};

static int set_in_cgroup(const char *name, const char *file, const char *value)
{
	char path[PATH_MAX + 32];

	make_cgroup(name);
	snprintf(path, sizeof(path), "%s/%s", cgroup_dir(name), file);
	return write_file(path, "%s", value);
}

FIXTURE_SETUP(job)
{
	ASSERT_EQ(0, write_file(CONSOLE_LEVEL, "1"));
	ASSERT_EQ(0, write_file(CGROUP_MOUNT "/cgroup.subtree_control", "+memory"));
	ASSERT_EQ(0, set_in_cgroup("", "cgroup.subtree_control", "+memory"));
}

FIXTURE_TEARDOWN_PARENT(job)
{
	EXPECT_TRUE(remove_cgroup(""));
	EXPECT_EQ(0, write_file(CONSOLE_LEVEL, "5"));
	EXPECT_TRUE(EVENTUALLY(!sysfs_counter("used_bytes")));
}

/* It stops itself once it has touched its memory, and exits with 0 when it is continued. */
static pid_t start_holder(struct __test_metadata *_metadata, const char *cgroup, int adjustment)
{
	pid_t holder;
	int status;

	IN_CHILD(holder) {
		struct client c;

		enter_cgroup(cgroup);
		ASSERT_EQ(0, write_file("/proc/self/oom_score_adj", "%d", adjustment));
		c = client_open();
		ASSERT_EQ(0, grant_at(&c, 0, HELD));
		ASSERT_EQ(0, madvise(c.window, HELD, MADV_POPULATE_WRITE));
		EXPECT_LE(HELD, number_in("/proc/self/status", "RssFile:") * KIB);
		raise(SIGSTOP);
	}
	ASSERT_EQ(holder, waitpid(holder, &status, WUNTRACED));
	ASSERT_TRUE(WIFSTOPPED(status));
	return holder;
}

/* Runs a process that outgrows the limit until it is killed. Returns the holder's exit status. */
static int fate_beside_runaway(struct __test_metadata *_metadata, pid_t holder, const char *cgroup)
{
	pid_t runaway;

	IN_CHILD(runaway) {
		enter_cgroup(cgroup);
		ASSERT_EQ(0, write_file("/proc/self/oom_score_adj", "0"));
		ASSERT_NE(MAP_FAILED, mmap(NULL, HELD, PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0));
	}
	EXPECT_EQ(KILLED, wait_for(runaway));
	kill(holder, SIGCONT);
	return wait_for(holder);
}

static int fate_in_one_cgroup(struct __test_metadata *_metadata, int adjustment)
{
	ASSERT_EQ(0, set_in_cgroup("/job", "memory.max", LIMIT));
	return fate_beside_runaway(_metadata, start_holder(_metadata, "/job", adjustment), "/job");
}

TEST_F(job, under_one_limit_the_holder_is_killed_for_nothing)
{
	EXPECT_EQ(KILLED, fate_in_one_cgroup(_metadata, 0));
}

TEST_F(job, a_lower_score_does_not_save_it)
{
	EXPECT_EQ(KILLED, fate_in_one_cgroup(_metadata, -999));
}

TEST_F(job, the_lowest_score_does)
{
	EXPECT_EQ(0, fate_in_one_cgroup(_metadata, -1000));
}

TEST_F(job, so_does_a_limit_for_each)
{
	ASSERT_EQ(0, set_in_cgroup("/holder", "memory.max", LIMIT));
	ASSERT_EQ(0, set_in_cgroup("/runaway", "memory.max", LIMIT));
	EXPECT_EQ(0, fate_beside_runaway(_metadata, start_holder(_metadata, "/holder", 0),
					 "/runaway"));
}

int main(int argc, char **argv)
{
	require_guest();
	return test_harness_run(argc, argv);
}
