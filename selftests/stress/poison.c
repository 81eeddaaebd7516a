// SPDX-License-Identifier: GPL-2.0-only
/*
 * Inject a memory failure, as a machine check would report it. The granule must be retired and
 * counted. If TDMA_SET_ASIDE names a range that memmap= set aside, a pool there is tested too.
 */
#include "file_test.h"
#include "kmod_load.h"
#include "pool_admin.h"

#define SIZE	(16 * MIB)
#define BAD	(3 * GRANULE)
#define BAD_PAGE (BAD + 5 * PAGE)

FIXTURE(poison) {
	struct client c;	/* owns the whole pool */
	int64_t phys;
};

FIXTURE_VARIANT(poison) {
	bool set_aside;
};

FIXTURE_VARIANT_ADD(poison, ordinary) { .set_aside = false };
FIXTURE_VARIANT_ADD(poison, set_aside) { .set_aside = true };

FIXTURE_SETUP(poison)
{
	const char *base = variant->set_aside ? getenv("TDMA_SET_ASIDE") : "";
	char parameters[64];

	if (!base)
		SKIP(return, "TDMA_SET_ASIDE is not set");
	snprintf(parameters, sizeof(parameters), "size=16M base=%s", base);
	ASSERT_TRUE(EVENTUALLY(try_unload()));
	ASSERT_LOADS(parameters);
	self->c = take_whole_pool(0);
	self->phys = phys_at(&self->c, 0);
}

FIXTURE_TEARDOWN_PARENT(poison)
{
	EXPECT_TRUE(EVENTUALLY(try_unload()));
}

/* The kernel poisons the page, and then returns an error because a driver holds it. */
static void poison_page(int64_t phys)
{
	int err = write_file("/sys/devices/system/memory/hard_offline_page", "%#llx",
			     (long long)phys);

	/* That file comes with memory hotplug, which the kernel with 64 KiB pages lacks. */
	if (err == -ENOENT && !system("modprobe hwpoison-inject"))
		err = write_file("/sys/kernel/debug/hwpoison/corrupt-pfn", "%#llx",
				 (long long)(phys / PAGE));
	if (err == -ENOENT)
		ksft_exit_fail_msg("this kernel cannot inject a memory failure\n");
}

static void expect_retired(struct __test_metadata *_metadata, const struct client *c)
{
	EXPECT_TRUE(EVENTUALLY(sysfs_counter("free_bytes") == SIZE - GRANULE));
	EXPECT_TRUE(EVENTUALLY(sysfs_counter("retired_bytes") == GRANULE));
	EXPECT_EQ(0, info_of(c->fd).out_charged);
	EXPECT_EQ(-EBUSY, grant_at(c, BAD, GRANULE));
	EXPECT_EQ(0, grant_at(c, 0, BAD));
	EXPECT_EQ(BAD + GRANULE, grant_at(c, BAD + GRANULE, SIZE - BAD - GRANULE));
}

TEST_F(poison, an_owned_granule_is_retired_when_it_is_freed)
{
	poison_page(self->phys + BAD_PAGE);
	EXPECT_EQ(-1, peek(self->c.window + BAD_PAGE));
	EXPECT_EQ(0, peek(self->c.window + BAD - 1));
	ASSERT_EQ(0, give_back(&self->c, 0, SIZE));
	expect_retired(_metadata, &self->c);
}

TEST_F(poison, so_is_one_that_is_mapped_and_pinned)
{
	int pin = pin_page(self->c.window + BAD_PAGE);

	poison_page(self->phys + BAD_PAGE);
	ASSERT_EQ(0, give_back(&self->c, 0, SIZE));
	EXPECT_EQ(0, sysfs_counter("retired_bytes"));
	close(pin);
	expect_retired(_metadata, &self->c);
}

TEST_F(poison, a_free_granule_is_retired_instead_of_granted)
{
	ASSERT_EQ(0, give_back(&self->c, 0, SIZE));
	ASSERT_TRUE(EVENTUALLY(sysfs_counter("free_bytes") == SIZE));
	poison_page(self->phys + BAD + GRANULE - PAGE);
	EXPECT_EQ(-ENOMEM, grant(&self->c, SIZE));
	expect_retired(_metadata, &self->c);
}

TEST_F(poison, nobody_waits_for_a_run_that_a_retired_granule_rules_out)
{
	const struct client *c = &self->c;

	poison_page(self->phys + BAD_PAGE);
	ASSERT_EQ(0, give_back(c, 0, SIZE));
	ASSERT_TRUE(EVENTUALLY(sysfs_counter("free_bytes") == SIZE - GRANULE));
	EXPECT_EQ(-EBUSY, GRANT(c, .flags = TDMA_IOC_ALLOC_AT, .offset = BAD - GRANULE,
				.length = 2 * GRANULE, .timeout_ms = 1000));
	EXPECT_EQ(-ENOSPC, GRANT(c, .length = SIZE - BAD, .timeout_ms = 1000));
	EXPECT_EQ(BAD + GRANULE, grant(c, SIZE - BAD - GRANULE));
	EXPECT_EQ(-ETIMEDOUT, GRANT(c, .length = SIZE - BAD - GRANULE, .timeout_ms = 1));
}

TEST_F(poison, a_file_keeps_its_other_pages_and_does_not_move)
{
	const size_t size = 2 * GRANULE, bad = BAD_PAGE - (BAD - GRANULE);
	char pages[2 * PAGE];
	int fd;

	ASSERT_EQ(0, enter_tdmafs(NULL));
	ASSERT_EQ(0, give_back(&self->c, BAD - GRANULE, size));
	fd = create_file("a", size);
	ASSERT_EQ(0, write_pattern(fd, 0, size));
	poison_page(self->phys + BAD_PAGE);

	EXPECT_EQ(PAGE, pread(fd, pages, sizeof(pages), bad - PAGE));
	EXPECT_EQ(-EIO, or_errno(pread(fd, pages, 1, bad + 1)));
	EXPECT_EQ(-EIO, write_pattern(fd, bad, bad + 1));
	EXPECT_TRUE(has_pattern(fd, bad + PAGE, size));
	ASSERT_EQ(0, give_back(&self->c, 0, BAD - GRANULE));
	EXPECT_EQ(-EIO, resize(fd, size + 1));

	ASSERT_EQ(0, resize(fd, bad - 1) || resize(fd, size));
	EXPECT_TRUE(has_zeroes(fd, bad + PAGE, size));
	ASSERT_EQ(0, close(fd) || unlink("a"));
	ASSERT_EQ(0, give_back(&self->c, BAD + GRANULE, SIZE - BAD - GRANULE));
	expect_retired(_metadata, &self->c);
}

TEST_F(unloaded, a_scattered_pool_neither_moves_nor_returns_a_bad_granule)
{
	uint64_t bad;
	struct client c;

	ASSERT_LOADS("layout=scattered size=4M max=16M");
	c = client_open();
	ASSERT_EQ(0, grant_at(&c, 0, 2 * GRANULE));
	bad = pagemap_phys(c.window);
	ASSERT_EQ(0, give_back(&c, 0, 2 * GRANULE));
	poison_page(bad + PAGE);

	/* The free granules are moved here, and the bad one is then retired where it lands. */
	EXPECT_EQ(-EBUSY, grant_at(&c, 4 * GRANULE, 2 * GRANULE));
	EXPECT_EQ(GRANULE, sysfs_counter("retired_bytes"));
	for (int64_t at; (at = grant(&c, GRANULE)) >= 0;)
		EXPECT_NE(bad, pagemap_phys(c.window + at));
	EXPECT_EQ(SIZE - GRANULE, sysfs_counter("used_bytes"));
	client_close(&c);
	EXPECT_EQ(-EBUSY, resize_pool(0, 0));
	EXPECT_EQ(GRANULE, sysfs_counter("total_bytes"));
	EXPECT_EQ(0, destroy_pool(0));
}

int main(int argc, char **argv)
{
	require_guest();
	return test_harness_run(argc, argv);
}
