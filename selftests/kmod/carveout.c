// SPDX-License-Identifier: GPL-2.0-only
/* base=: a pool in a range that memmap=SIZE$BASE set aside at boot. */
#include "kmod_load.h"
#include "pool_admin.h"
#include "tdmafs.h"

#define SIZE (16 * MIB)

static const char *at_base(uint64_t base, const char *more)
{
	static char parameters[128];

	snprintf(parameters, sizeof(parameters), "size=16M base=%#llx %s",
		 (unsigned long long)base, more);
	return parameters;
}

/* Parse a size as the kernel's memparse() does, which differs from the module's notation. */
static uint64_t read_memparse(const char *text, char **end)
{
	static const char units[] = "KMG";
	uint64_t value = strtoull(text, end, 0);
	const char *unit = **end ? strchr(units, **end) : NULL;

	*end += !!unit;
	return unit ? value << 10 * (unit - units + 1) : value;
}

static uint64_t base, length;

TEST_F(unloaded, an_unsafe_base_is_refused_with_its_cause)
{
	struct client c;
	uint64_t in_use;

	ASSERT_LOADS("size=16M");
	c = take_whole_pool(0);
	in_use = phys_at(&c, 0);
	client_close(&c);
	ASSERT_TRUE(EVENTUALLY(try_unload()));

	EXPECT_REFUSED(at_base(base + MIB, ""), EINVAL, "is not aligned to 2M");
	EXPECT_REFUSED(at_base(in_use, ""), EBUSY, "in use by the kernel");
	EXPECT_REFUSED(at_base(base + length - GRANULE, ""), EBUSY, "in use by the kernel");
	EXPECT_REFUSED(at_base(0xfe000000, ""), EINVAL, "not all RAM");
	EXPECT_REFUSED(at_base(1ULL << 45, ""), EINVAL, "not all RAM");
	EXPECT_REFUSED(at_base(-(uint64_t)GRANULE, ""), EINVAL, "ends above");
	EXPECT_REFUSED(at_base(base, "below=16M"), EINVAL, "ends above");
}

TEST_F(unloaded, two_pools_cannot_share_a_range)
{
	char parameters[128];

	snprintf(parameters, sizeof(parameters), "size=8M,8M base=%#llx,%#llx",
		 (unsigned long long)base, (unsigned long long)base + GRANULE);
	EXPECT_REFUSED(parameters, EBUSY, "pool 1: ");
	EXPECT_HAS(load_log, "another pool");
}

TEST_F(unloaded, the_pool_starts_exactly_there_and_is_zeroed_at_each_load)
{
	for (int round = 0; round < 2; round++) {
		struct client c;

		ASSERT_LOADS(at_base(base, ""));
		c = take_whole_pool(0);
		EXPECT_EQ(base, phys_at(&c, 0));
		EXPECT_EQ(base, pagemap_phys(c.window));
		EXPECT_TRUE(is_contiguous(c.window, SIZE));
		EXPECT_TRUE(all_bytes(c.window, SIZE, 0));
		memset(c.window, 1, SIZE);
		client_close(&c);
		ASSERT_TRUE(EVENTUALLY(try_unload()));
	}
}

TEST_F(unloaded, its_granules_are_unmapped_and_quarantined_like_any)
{
	struct client c;
	char *small;
	int pin;

	ASSERT_LOADS(at_base(base, ""));
	c = take_whole_pool(0);
	small = map_shared(c.fd, PAGE, 2 * GRANULE - PAGE);
	memset(c.window, 2, SIZE);
	EXPECT_EQ(2, peek(small));
	pin = pin_page(c.window + GRANULE - PAGE);

	ASSERT_EQ(0, give_back(&c, 0, SIZE));
	EXPECT_EQ(-1, peek(c.window));
	EXPECT_EQ(-1, peek(small));
	EXPECT_TRUE(EVENTUALLY(sysfs_counter("quarantined_bytes") == GRANULE));
	EXPECT_EQ(-EBUSY, grant_at(&c, 0, GRANULE));
	close(pin);
	EXPECT_EQ(0, grant(&c, SIZE));
	EXPECT_TRUE(all_bytes(c.window, SIZE, 0));
}

TEST_F(unloaded, it_cannot_be_resized)
{
	ASSERT_LOADS(at_base(base, ""));
	EXPECT_EQ(-EOPNOTSUPP, resize_pool(0, SIZE / 2));
	EXPECT_HAS(admin_reply.message, "a base= pool cannot be resized");
	EXPECT_EQ(0, resize_pool(0, SIZE));
	EXPECT_EQ(SIZE, sysfs_counter("total_bytes"));
}

TEST_F(unloaded, it_needs_the_firmware_s_map)
{
	ASSERT_EQ(0, use_private_mounts() ?: mount("none", "/sys/firmware", "tmpfs", 0, NULL));
	EXPECT_REFUSED(at_base(base, ""), EOPNOTSUPP, "needs /sys/firmware/memmap");
}

/* Opening this starts a hibernation as far as the notifiers, and closing it ends that. */
static int prepare_hibernation(void)
{
	int fd = open("/dev/snapshot", O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : close(fd);
}

TEST_F(unloaded, hibernation_is_refused_while_there_is_such_a_pool)
{
	int kmsg = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (prepare_hibernation())
		SKIP(return, "this kernel cannot hibernate");
	ASSERT_LOADS(at_base(base, ""));
	lseek64(kmsg, 0, SEEK_END);
	ASSERT_EQ(-EBUSY, prepare_hibernation());
	read_module_log(kmsg);
	EXPECT_HAS(load_log, "would lose the contents of a base= pool");
	EXPECT_EQ(-EBUSY, write_file("/sys/power/state", "disk"));
	ASSERT_EQ(0, unload());

	ASSERT_LOADS("size=16M");
	EXPECT_EQ(0, prepare_hibernation());
}

int main(int argc, char **argv)
{
	char *range = strstr(text_at("/proc/cmdline"), "memmap=");

	if (range) {
		uint64_t size = read_memparse(range + strlen("memmap="), &range);

		if (*range == '$') {
			base = read_memparse(range + 1, &range);
			length = size;
		}
	}
	if (length < SIZE)
		ksft_exit_skip("the kernel was not booted with memmap=16M$BASE or more\n");
	return test_harness_run(argc, argv);
}
