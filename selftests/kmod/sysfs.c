// SPDX-License-Identifier: GPL-2.0-only
/* The files in /sys/class/tdma/tdma0/. */
#include <dirent.h>

#include "kmod_test.h"

#define pool_text(name) text_at(POOL_SYSFS name)

TEST_F(pool, the_bytes_add_up)
{
	uint64_t total = sysfs_counter("total_bytes");

	ASSERT_EQ(0, grant_at(&self->c, 0, 10 * GRANULE));
	pin_page(self->c.window);
	ASSERT_LE(0, export_at(&self->c, GRANULE, 2 * GRANULE));
	ASSERT_EQ(0, give_back(&self->c, 0, 4 * GRANULE));
	*self->c.idle = 0xf0;

	EXPECT_EQ(GRANULE, sysfs_counter("quarantined_bytes"));
	EXPECT_EQ(2 * GRANULE, sysfs_counter("exported_bytes"));
	EXPECT_EQ(4 * GRANULE, sysfs_counter("idle_bytes"));
	EXPECT_EQ(0, sysfs_counter("retired_bytes"));
	EXPECT_EQ(total - SMALL_POOL + 6 * GRANULE, sysfs_counter("used_bytes"));
	EXPECT_EQ(SMALL_POOL - 9 * GRANULE, sysfs_counter("free_bytes"));
	EXPECT_EQ(SMALL_POOL - 10 * GRANULE, sysfs_counter("largest_free_bytes"));
}

TEST_F(pool, freed_memory_is_dirty_until_the_worker_has_zeroed_it)
{
	/* The zeroing worker may finish before the read, so try until it does not. */
	EXPECT_TRUE(EVENTUALLY(!grant(&self->c, SMALL_POOL) &&
			       !give_back(&self->c, 0, SMALL_POOL) &&
			       sysfs_counter("dirty_bytes")));
	EXPECT_TRUE(EVENTUALLY(!sysfs_counter("dirty_bytes")));
}

TEST_F(pool, events_are_counted)
{
	uint64_t allocations = sysfs_counter("allocations"), failures = sysfs_counter("failures");
	uint64_t clients = sysfs_counter("clients");
	struct client other = client_open();

	EXPECT_EQ(clients + 1, sysfs_counter("clients"));
	ASSERT_EQ(0, grant(&other, SMALL_POOL));
	EXPECT_EQ(-ENOMEM, grant(&other, GRANULE));
	EXPECT_EQ(-ENOMEM, GRANT(&other, .length = GRANULE, .flags = TDMA_IOC_ALLOC_TRY));
	EXPECT_EQ(-ENOMEM, GRANT(&other, .length = GRANULE, .flags = TDMA_IOC_ALLOC_QUIET));
	EXPECT_EQ(-EINVAL, grant(&other, 1));
	client_close(&other);

	EXPECT_EQ(allocations + 1, sysfs_counter("allocations"));
	EXPECT_EQ(failures + 1, sysfs_counter("failures"));
	EXPECT_EQ(clients, sysfs_counter("clients"));
	EXPECT_EQ(sysfs_counter("total_bytes"), sysfs_counter("peak_used_bytes"));
}

TEST_F(pool, free_blocks_are_counted_by_order)
{
	uint64_t aligned = self->c.info.out_align_offset % (8 * GRANULE);

	ASSERT_EQ(0, grant(&self->c, SMALL_POOL));
	ASSERT_EQ(0, give_back(&self->c, aligned + GRANULE, 8 * GRANULE));
	EXPECT_EQ(0, strncmp(pool_text("free_blocks"), "2 1 1 0 0 0", 11))
		TH_LOG("%s", pool_text("free_blocks"));
}

TEST_F(pool, a_quota_is_written_as_any_size_is)
{
	static const char *const same[] = { "1G", "1g", "1GiB", "1024M", "1G\n", "1073741824" };
	static const char *const bad[] = { "\n", "-1", "1.5G", "1X", "G", "1G 2", "99999999999T" };

	EXPECT_STREQ("max\n", pool_text("quota_bytes"));
	for (size_t i = 0; i < ARRAY_SIZE(same); i++) {
		ASSERT_TRUE(set_pool_file("quota_bytes", "max\n"));
		EXPECT_TRUE(set_pool_file("quota_bytes", same[i]));
		EXPECT_STREQ("1073741824\n", pool_text("quota_bytes"));
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		EXPECT_FALSE(set_pool_file("quota_bytes", bad[i]))
			TH_LOG("took '%s'", bad[i]);
	}
	EXPECT_STREQ("1073741824\n", pool_text("quota_bytes"));
}

TEST(every_file_is_documented)
{
	const char *manual = text_at(path_beside_program("sysfs-class-tdma"));
	DIR *folder = opendir(POOL_SYSFS);
	size_t files = 0;
	struct dirent *file;
	char line[512];

	ASSERT_NE(NULL, folder);
	while ((file = readdir(folder))) {
		if (file->d_type != DT_REG || !strcmp(file->d_name, "dev") ||
		    !strcmp(file->d_name, "uevent"))
			continue;
		snprintf(line, sizeof(line), "What:\t\t/sys/class/tdma/tdmaN/%s\n", file->d_name);
		EXPECT_NE(NULL, strstr(manual, line))
			TH_LOG("%s", file->d_name);
		files++;
	}
	closedir(folder);
	EXPECT_EQ(occurrences(manual, "What:"), files);
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
