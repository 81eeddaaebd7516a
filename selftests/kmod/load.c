// SPDX-License-Identifier: GPL-2.0-only
/* Loading and unloading, with good parameters and bad. */
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "kmod_load.h"

TEST_F(unloaded, a_small_pool_gets_a_node_that_others_cannot_open)
{
	struct stat node;

	ASSERT_LOADS("size=8M");
	EXPECT_HAS(load_log, "pool 0: 8M on node");
	ASSERT_EQ(0, stat("/dev/tdma0", &node));
	EXPECT_EQ(S_IFCHR | 0660, node.st_mode);
	EXPECT_EQ(0, node.st_uid);
	EXPECT_EQ(8 * MIB, sysfs_counter("free_bytes"));
}

TEST_F(unloaded, a_size_may_be_written_in_several_ways)
{
	static const char *const same[] = {
		"size=8m", "size=8MiB", "size=8192K", "size=8388608", "size=\"8M\n\"",
	};

	for (size_t i = 0; i < ARRAY_SIZE(same); i++) {
		ASSERT_LOADS(same[i]);
		EXPECT_EQ(8 * MIB, sysfs_counter("total_bytes"));
		ASSERT_EQ(0, unload());
	}
}

TEST_F(unloaded, a_bad_parameter_is_refused_by_name)
{
	EXPECT_REFUSED("node=0", EINVAL, "size= is missing");
	EXPECT_REFUSED("size=8M layout=sparse", EINVAL, "layout=sparse is unknown");
	EXPECT_REFUSED("size=8M max=4M", EINVAL, "more than the pool's max=4M");
	EXPECT_REFUSED("size=8M max=9M", EINVAL, "max=9M is not a positive multiple of 2M");
	EXPECT_REFUSED("size=8M layout=scattered below=4G", EINVAL, "no physical address");
	EXPECT_REFUSED("size=8M max=16M base=4G", EINVAL, "cannot be resized");
	EXPECT_REFUSED("size=lots", EINVAL, "size=lots is not a size");
	EXPECT_REFUSED("size=-8M", EINVAL, "size=-8M is not a size");
	EXPECT_REFUSED("size=\"8\nM\"", EINVAL, "is not a size");
	EXPECT_REFUSED("size=0", EINVAL, "size=0 is not a positive multiple of 2M; try 2M");
	EXPECT_REFUSED("size=3M", EINVAL, "size=3M is not a positive multiple of 2M; try 4M");
	EXPECT_REFUSED("size=99999999999T", EINVAL, "is too large");
	EXPECT_REFUSED("size=0000000000000000000000000000000000000008M", EINVAL, "is too long");
	EXPECT_REFUSED("size=,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,", EINVAL, "lists 33 pools");
	EXPECT_REFUSED("size=8M,8M node=0", EINVAL, "size= has 2 and node= has 1");
	EXPECT_REFUSED("size=8M node=x", EINVAL, "node=x is not a number");
	EXPECT_REFUSED("size=8M node=63", EINVAL, "node=63 is offline");
	EXPECT_REFUSED("size=8M node=4000000", EINVAL, "node=4000000 is offline");
	EXPECT_REFUSED("size=8M below=low", EINVAL, "below=low is not a usable address");
	EXPECT_REFUSED("size=8M below=4M", ENOMEM, "within below=");
}

TEST_F(unloaded, more_than_the_machine_has_is_refused)
{
	unsigned long long gib;
	char parameters[32];
	struct sysinfo info;
	char words[64];

	ASSERT_EQ(0, sysinfo(&info));
	gib = ((unsigned long long)info.totalram * info.mem_unit >> 30) + 1;
	snprintf(parameters, sizeof(parameters), "size=%lluG", gib);
	snprintf(words, sizeof(words), "size=%lluM is more than", gib << 10);
	EXPECT_REFUSED(parameters, ENOMEM, words);
}

TEST_F(unloaded, two_pools_are_disjoint)
{
	struct client first, second;

	ASSERT_LOADS("size=16M,16M");
	first = take_whole_pool(0);
	second = take_whole_pool(1);
	EXPECT_EQ(1, second.info.out_pool);
	EXPECT_TRUE(is_contiguous(first.window, 16 * MIB));
	EXPECT_TRUE(is_contiguous(second.window, 16 * MIB));
	EXPECT_LE(16 * MIB, llabs(phys_at(&first, 0) - phys_at(&second, 0)));
}

/* Count the huge pages that are in no cache: granules, and a few of the kernel's own. */
static long huge_pages_in_use(void)
{
	const char *program = path_beside_program("count-pages");
	int output = memfd_create("count", MFD_CLOEXEC);
	pid_t child;
	long count;

	IN_CHILD(child) {
		dup2(output, STDOUT_FILENO);
		execl(program, program, "2097152", NULL);
		_exit(127);
	}
	if (wait_for(child) || !*text_of(output))
		ksft_exit_fail_msg("cannot run %s\n", program);
	count = strtol(text_of(output), NULL, 10);
	close(output);
	return count;
}

TEST_F(unloaded, a_bad_second_pool_is_named_and_the_first_is_returned)
{
	long before = huge_pages_in_use();

	EXPECT_REFUSED("size=16M,15M", EINVAL, "pool 1: size=15M");
	EXPECT_REFUSED("size=16M,1T", ENOMEM, "pool 1: size=1048576M");
	EXPECT_GE(before, huge_pages_in_use());
}

TEST_F(unloaded, below_keeps_a_pool_within_reach_of_32_bits)
{
	struct client c;

	ASSERT_LOADS("size=32M below=4G");
	c = take_whole_pool(0);
	EXPECT_GT(1ULL << 32, pagemap_phys(c.window + 32 * MIB - 1));
	EXPECT_TRUE(is_contiguous(c.window, 32 * MIB));
}

TEST_F(unloaded, the_best_alignment_in_the_pool_can_be_had)
{
	uint64_t align, first;
	struct client c;

	ASSERT_LOADS("size=22M");
	c = take_whole_pool(0);
	align = c.info.out_max_align;
	first = pagemap_phys(c.window);
	for (size_t at = 0; at < 22 * MIB; at += GRANULE)
		EXPECT_NE(0, (first + at) % (2 * align));
	EXPECT_EQ(0, (first + c.info.out_align_offset) % align);
	ASSERT_EQ(0, give_back(&c, 0, 22 * MIB));
	EXPECT_EQ(c.info.out_align_offset, GRANT(&c, .length = GRANULE, .align = align));
}

/* A page that was in the page cache keeps its old index. Left so, it would not be mapped huge. */
TEST_F(unloaded, memory_that_was_used_before_is_zeroed_and_mapped_huge)
{
	int cache = memfd_create("churn", 0);
	char *used;
	struct client c;

	ASSERT_EQ(0, ftruncate(cache, 128 * MIB));
	used = map_shared(cache, 128 * MIB, 0);
	ASSERT_EQ(0, madvise(used, 128 * MIB, MADV_POPULATE_WRITE));
	for (size_t at = 0; at < 128 * MIB; at += PAGE)
		used[at] = 1;
	munmap(used, 128 * MIB);
	close(cache);

	/* The second load gets the first one's pages, at other offsets. */
	for (size_t size = 64; size >= 58; size -= 6) {
		ASSERT_LOADS(size == 64 ? "size=64M" : "size=58M");
		c = take_whole_pool(0);
		for (size_t at = 0; at < size * MIB; at += PAGE)
			ASSERT_EQ(0, c.window[at]++);
		EXPECT_EQ(size * MIB, huge_mapped_bytes(c.window));
		client_close(&c);
		ASSERT_TRUE(EVENTUALLY(try_unload()));
	}
}

TEST_F(unloaded, a_client_a_pin_or_an_export_keeps_the_module_loaded)
{
	struct client c;
	int pin, dmabuf;

	ASSERT_LOADS("size=8M");
	c = take_whole_pool(0);
	EXPECT_EQ(-EWOULDBLOCK, unload());
	pin = pin_page(c.window);
	client_close(&c);
	EXPECT_EQ(-EWOULDBLOCK, unload());

	c = client_open();
	ASSERT_EQ(GRANULE, grant_at(&c, GRANULE, GRANULE));
	dmabuf = export_at(&c, GRANULE, GRANULE);
	client_close(&c);
	close(pin);
	ASSERT_TRUE(EVENTUALLY(!sysfs_counter("quarantined_bytes")));
	EXPECT_EQ(-EWOULDBLOCK, unload());
	close(dmabuf);
	EXPECT_TRUE(EVENTUALLY(!unload()));
}

TEST_F(unloaded, fifty_rounds_return_every_page)
{
	long before = huge_pages_in_use();

	for (int round = 0; round < 50; round++) {
		struct client c;

		ASSERT_LOADS("size=8M");
		c = take_whole_pool(0);
		ASSERT_EQ(0, c.window[8 * MIB - 1]++);
		client_close(&c);
		ASSERT_TRUE(EVENTUALLY(!unload()));
	}
	EXPECT_GE(before, huge_pages_in_use());
}

TEST_HARNESS_MAIN
