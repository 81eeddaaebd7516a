// SPDX-License-Identifier: GPL-2.0-only
/*
 * The pool from inside a container that an ordinary user made: new user, pid, mount and network
 * namespaces, and a root that holds the device node and nothing else.
 */
#include <grp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "lib_test.h"

#define USER		4001
#define GROUP		4002	/* plays the group "tdma" */
#define OTHER_GROUP	4003

FIXTURE(container) {};

/* The test's own mount namespace gets a node like the one that the udev rule leaves. */
FIXTURE_SETUP(container)
{
	struct stat device;

	ASSERT_EQ(0, stat("/dev/tdma0", &device));
	ASSERT_EQ(0, unshare(CLONE_NEWNS));
	ASSERT_EQ(0, mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	ASSERT_EQ(0, mount("root", "/dev/shm", "tmpfs", 0, "mode=755"));
	ASSERT_EQ(0, chdir("/dev/shm"));
	umask(0);
	ASSERT_EQ(0, mkdir("dev", 0755));
	ASSERT_EQ(0, mknod("dev/tdma0", S_IFCHR | 0660, device.st_rdev));
	ASSERT_EQ(0, chown("dev/tdma0", 0, GROUP));
}

FIXTURE_TEARDOWN(container)
{
	EXPECT_TRUE(EVENTUALLY(!pool_counter("used_bytes")));
}

static bool become_user(gid_t group)
{
	/* After a change of user, /proc/self is root's unless the process is dumpable. */
	return !setgroups(1, &group) && !setgid(USER) && !setuid(USER) &&
	       !prctl(PR_SET_DUMPABLE, 1);
}

static bool become_root_inside(void)
{
	int map = open("/proc/self/uid_map", O_WRONLY | O_CLOEXEC);

	return dprintf(map, "0 %d 1\n", USER) > 0 && !close(map) && !getuid();
}

/* Run @body as process 1 and root of a new container. Returns its exit status. */
static int run_inside(struct __test_metadata *_metadata, gid_t group,
		      void (*body)(struct __test_metadata *))
{
	pid_t runtime, init;

	IN_CHILD(runtime) {
		ASSERT_TRUE(become_user(group));
		ASSERT_EQ(0, unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWNET));
		ASSERT_TRUE(become_root_inside());
		ASSERT_EQ(0, chroot("."));
		IN_CHILD(init) {
			ASSERT_EQ(1, getpid());
			body(_metadata);
		}
		_exit(wait_for(init));
	}
	return wait_for(runtime);
}

/* Exits without freeing its buffer, which the module must take back. */
static void use_pool(struct __test_metadata *_metadata)
{
	struct tdma_allocator *a = tdma_open(NULL);
	uint64_t phys;
	void *buffer;
	int dmabuf;

	ASSERT_NE(NULL, a)
		TH_LOG("%s", tdma_last_error());
	buffer = tdma_alloc_flags(a, 4 * MIB, 0, TDMA_ALLOC_EXCLUSIVE);
	ASSERT_NE(NULL, buffer);
	memset(buffer, 0x5a, 4 * MIB);
	EXPECT_EQ(-EPERM, tdma_phys_addr(buffer, &phys, NULL));
	ASSERT_EQ(0, tdma_export(buffer, 0, &dmabuf));
	buffer = mmap(NULL, 4 * MIB, PROT_READ, MAP_SHARED, dmabuf, 0);
	ASSERT_NE(MAP_FAILED, buffer);
	EXPECT_TRUE(all_bytes(buffer, 4 * MIB, 0x5a));
}

TEST_F(container, member_allocates_but_sees_no_physical_address)
{
	uint64_t before = pool_counter("allocations");

	EXPECT_EQ(0, run_inside(_metadata, GROUP, use_pool));
	EXPECT_GT(pool_counter("allocations"), before);
}

static void be_refused(struct __test_metadata *_metadata)
{
	EXPECT_FAILS(tdma_open(NULL), EACCES, "group tdma");
}

TEST_F(container, outsider_is_told_of_the_group)
{
	EXPECT_EQ(0, run_inside(_metadata, OTHER_GROUP, be_refused));
}

static void exceed_quota(struct __test_metadata *_metadata)
{
	EXPECT_FAILS(tdma_alloc(tdma_open(NULL), 4 * MIB, 0), EDQUOT, "quota");
}

TEST_F(container, shares_its_users_quota_with_the_outside)
{
	pid_t user;

	ASSERT_TRUE(set_pool_file("quota_bytes", "8M"));
	IN_CHILD(user) {
		struct tdma_ioc_alloc held = { .size = sizeof(held), .length = 6 * MIB };

		ASSERT_EQ(0, setgid(GROUP));
		ASSERT_EQ(0, setresuid(USER, USER, 0));
		EXPECT_EQ(0, ioctl(open("dev/tdma0", O_RDWR), TDMA_IOC_ALLOC, &held));
		ASSERT_EQ(0, setresuid(0, 0, 0));
		EXPECT_EQ(0, run_inside(_metadata, GROUP, exceed_quota));
	}
	EXPECT_EQ(0, wait_for(user));
	EXPECT_TRUE(set_pool_file("quota_bytes", "max"));
}

TEST_HARNESS_MAIN
