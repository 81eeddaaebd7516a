// SPDX-License-Identifier: GPL-2.0-only
/* Listing and choosing pools, in a two-node guest with size=64M,64M node=0,1. */
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "affinity.h"
#include "lib_test.h"
#include "pool_admin.h"

#define AHCI	"0000:00:1f.2"
#define NODES	"/sys/devices/system/node"

/* Returns the NUMA node of a buffer from @a, or -1. Closes @a. */
static int node_then_close(struct tdma_allocator *a)
{
	void *buffer = a ? alloc_filled(a, 100, 1) : NULL;
	int node = -1;

	if (buffer)
		syscall(SYS_get_mempolicy, &node, NULL, 0, buffer, MPOL_F_NODE | MPOL_F_ADDR);
	tdma_free(buffer);
	tdma_close(a);
	return node;
}

/* QEMU's devices have no NUMA node, so tests fake parts of sysfs in a private mount namespace. */
static bool mount_tmpfs_over(const char *folder)
{
	return !unshare(CLONE_NEWNS) && !mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) &&
	       !mount("none", folder, "tmpfs", 0, NULL);
}

static bool create_file(const char *path, const char *text)
{
	close(open(path, O_CREAT | O_WRONLY | O_CLOEXEC, 0644));
	return !write_file(path, "%s", text);
}

static bool set_device_numa_node(const char *node)
{
	return mount_tmpfs_over("/sys/bus/pci/devices/" AHCI) &&
	       create_file("/sys/bus/pci/devices/" AHCI "/numa_node", node);
}

TEST(the_pools_are_listed)
{
	struct tdma_allocator *a = OPEN_WITH(.device = "/dev/tdma1", .reserve = 6 * MIB);
	struct tdma_pool_info info = { .size = sizeof(info) };

	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, tdma_get_pool(i, &info));
		EXPECT_STREQ(i ? "/dev/tdma1" : "/dev/tdma0", info.device);
		EXPECT_EQ(64 * MIB, info.total_bytes);
		EXPECT_EQ(i ? 58 * MIB : 64 * MIB, info.free_bytes);
		EXPECT_EQ(i, info.node);
	}
	EXPECT_EQ(-ENOENT, tdma_get_pool(2, &info));

	info = (struct tdma_pool_info){ .size = offsetof(struct tdma_pool_info, node), .node = 99 };
	EXPECT_EQ(0, tdma_get_pool(1, &info));
	EXPECT_EQ(64 * MIB, info.total_bytes);
	EXPECT_EQ(99, info.node);
	tdma_close(a);
}

TEST(a_pool_is_chosen_by_option_or_environment)
{
	EXPECT_EQ(0, node_then_close(tdma_open(NULL)));
	setenv("TDMA_DEVICE", "/dev/tdma1", 1);
	EXPECT_EQ(1, node_then_close(tdma_open(NULL)));
	EXPECT_EQ(0, node_then_close(OPEN_WITH(.device = "/dev/tdma0")));
}

TEST(a_file_of_another_pool_is_not_imported)
{
	struct tdma_allocator *first = tdma_open(NULL), *second = OPEN_WITH(.device = "/dev/tdma1");
	int fd;

	ASSERT_NE(NULL, tdma_alloc_shared(second, MIB, &fd));
	EXPECT_FAILS(tdma_import(first, fd, 0), EXDEV, "pool 1, but the allocator uses pool 0");
	EXPECT_NE(NULL, tdma_import(second, fd, 0));
}

TEST(the_nearest_pool_follows_the_thread)
{
	for (int cpu = 0; cpu < 2; cpu++) {
		ASSERT_TRUE(run_on(cpu));
		EXPECT_EQ(cpu, node_then_close(OPEN_WITH(.near = TDMA_NEAR_THREAD)));
		/* The device has no node, so that of the thread is used. */
		EXPECT_EQ(cpu, node_then_close(OPEN_WITH(.near = AHCI)));
	}
}

TEST(the_nearest_pool_follows_the_device_however_it_is_written)
{
	ASSERT_TRUE(run_on(0) && set_device_numa_node("1\n"));
	EXPECT_EQ(1, node_then_close(OPEN_WITH(.near = AHCI)));
	EXPECT_EQ(1, node_then_close(OPEN_WITH(.near = "00:1f.2")));
	EXPECT_EQ(1, node_then_close(OPEN_WITH(.near = "00000000:00:1F.2")));
}

TEST(distance_decides_for_a_node_without_a_pool)
{
	ASSERT_TRUE(set_device_numa_node("8\n") && mount_tmpfs_over(NODES));
	ASSERT_FALSE(mkdir(NODES "/node0", 0755) || mkdir(NODES "/node1", 0755) ||
		     mkdir(NODES "/node8", 0755));

	ASSERT_TRUE(run_on(0) && create_file(NODES "/node8/distance", "32 21 10\n"));
	EXPECT_EQ(1, node_then_close(OPEN_WITH(.near = AHCI)));
	ASSERT_TRUE(run_on(1) && create_file(NODES "/node8/distance", "21 32 10\n"));
	EXPECT_EQ(0, node_then_close(OPEN_WITH(.near = AHCI)));
}

/* A third pool, which the machine is too small to fill. */
FIXTURE(scattered) {};

FIXTURE_SETUP(scattered)
{
	ASSERT_EQ(2, create_pool(TDMA_LAYOUT_SCATTERED, 0, 1ULL << 40));
}

FIXTURE_TEARDOWN_PARENT(scattered)
{
	EXPECT_TRUE(EVENTUALLY(!destroy_pool(2)));
}

TEST_F(scattered, each_call_says_what_the_pool_lacks)
{
	struct tdma_allocator *a = OPEN_WITH(.device = "/dev/tdma2");
	const size_t huge = (size_t)(1ULL << 39);
	uint64_t phys;
	int fd;

	ASSERT_NE(NULL, a);
	EXPECT_FAILS(tdma_alloc(a, huge, 0), ENOMEM, "the pool cannot grow");
	EXPECT_FAILS(tdma_alloc_shared(a, huge, &fd), ENOMEM, "the pool cannot grow");
	EXPECT_EQ(-EOPNOTSUPP, tdma_phys_addr(tdma_alloc_shared(a, 1, &fd), &phys, NULL));
	EXPECT_HAS(tdma_last_error(), "a scattered pool has no physical addresses");
}

TEST(a_device_on_a_nodev_mount_is_told_from_a_denied_one)
{
	struct stat device;

	ASSERT_EQ(0, stat("/dev/tdma0", &device));
	ASSERT_TRUE(mount_tmpfs_over("/mnt"));
	ASSERT_EQ(0, mount("none", "/mnt", "tmpfs", MS_REMOUNT | MS_NODEV, NULL));
	ASSERT_EQ(0, mknod("/mnt/tdma0", S_IFCHR | 0600, device.st_rdev));
	EXPECT_FAILS(OPEN_WITH(.device = "/mnt/tdma0"), EACCES, "nodev mount");
}

int main(int argc, char **argv)
{
	if (!getenv("TDMA_KO") || access("/dev/tdma1", F_OK))
		ksft_exit_skip("these tests need a two-node guest with a pool on each node\n");
	return test_harness_run(argc, argv);
}
