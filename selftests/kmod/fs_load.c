// SPDX-License-Identifier: GPL-2.0-only
/* Tests of files that load the module themselves: what keeps it loaded, and other pools. */
#include "file_test.h"
#include "kmod_load.h"

static void leave_tdmafs(struct __test_metadata *_metadata)
{
	ASSERT_EQ(0, chdir("/"));
	ASSERT_EQ(0, umount(MOUNT_POINT));
}

TEST_F(unloaded, a_mount_keeps_the_module_loaded)
{
	ASSERT_LOADS("size=8M");
	ASSERT_EQ(0, enter_tdmafs(NULL));
	EXPECT_EQ(-EAGAIN, unload());
	leave_tdmafs(_metadata);
	EXPECT_TRUE(EVENTUALLY(try_unload()));
	EXPECT_EQ(NULL, strstr(text_at("/proc/filesystems"), "tdmafs"));
}

TEST_F(unloaded, so_do_a_pin_and_an_export_after_the_unmount)
{
	int fd, pin, dmabuf;
	char *at;

	ASSERT_LOADS("size=8M");
	ASSERT_EQ(0, enter_tdmafs(NULL));
	fd = create_file("a", 3 * GRANULE);
	at = map_shared(fd, GRANULE, 0);
	pin = pin_page(at);
	dmabuf = export_file(fd, GRANULE, GRANULE, 0);
	munmap(at, GRANULE);
	close(fd);
	leave_tdmafs(_metadata);

	EXPECT_EQ(GRANULE, sysfs_counter("quarantined_bytes"));
	EXPECT_EQ(GRANULE, sysfs_counter("exported_bytes"));
	EXPECT_EQ(-EAGAIN, unload());
	close(dmabuf);
	EXPECT_EQ(-EAGAIN, unload());
	close(pin);
	EXPECT_TRUE(EVENTUALLY(try_unload()));
}

TEST_F(unloaded, so_does_any_handle_on_an_anonymous_file)
{
	struct client client;
	int fd, handle;

	ASSERT_LOADS("size=8M");
	client = client_open();
	fd = create_anonymous(&client, GRANULE);
	client_close(&client);
	EXPECT_EQ(-EAGAIN, unload());
	handle = open(path_of_fd(fd), O_PATH);
	close(fd);
	EXPECT_EQ(-EAGAIN, unload());
	close(handle);
	EXPECT_TRUE(EVENTUALLY(try_unload()));
}

TEST_F(unloaded, a_mount_uses_only_its_own_pool)
{
	struct tdma_ioc_file_info info = { .size = sizeof(info) };
	int fd;

	ASSERT_LOADS("size=8M,4M");
	ASSERT_EQ(0, enter_tdmafs("pool=1"));
	fd = create_file("a", 2 * GRANULE);
	ASSERT_EQ(0, pool_ioctl(fd, TDMA_IOC_FILE_INFO, &info));
	EXPECT_EQ(1, info.out_pool);
	EXPECT_EQ(-ENOSPC, resize(fd, 3 * GRANULE));
	EXPECT_EQ(0, sysfs_counter("used_bytes"));

	ASSERT_EQ(0, mkdir("other", 0700));
	ASSERT_EQ(0, mount_tdmafs("other", "pool=0"));
	EXPECT_EQ(-EXDEV, or_errno(link("a", "other/a")));
	EXPECT_EQ(-EXDEV, or_errno(rename("a", "other/a")));
}

TEST_F(unloaded, two_growing_files_share_a_pool_to_its_end_with_few_moves)
{
	const uint64_t half = 128 * MIB;
	int64_t was_at[2] = {}, copied = 0;
	int fds[2];

	ASSERT_LOADS("size=256M");
	ASSERT_EQ(0, enter_tdmafs(NULL));
	fds[0] = create_file("a", 0);
	fds[1] = create_file("b", 0);
	for (uint64_t size = 0; size < half; size += MIB) {
		for (int i = 0; i < 2; i++) {
			ASSERT_EQ(0, write_pattern(fds[i], size, size + MIB))
				TH_LOG("at %zu MiB", (size_t)(size / MIB));
			/* Near the end there is no room for headroom, and no promise. */
			if (file_phys(fds[i], 0) != was_at[i] && size < half / 2)
				copied += size;
			was_at[i] = file_phys(fds[i], 0);
		}
	}
	EXPECT_GE(2 * half, copied);
	EXPECT_TRUE(is_intact(fds[0], half));
	EXPECT_TRUE(is_intact(fds[1], half));
}

/* Each new file or grant would otherwise take the smallest buddy, which is right behind it. */
TEST_F(unloaded, appending_stays_linear_while_others_take_small_runs)
{
	const uint64_t end = 96 * MIB;
	int64_t was_at = 0, copied = 0;
	struct client client;

	ASSERT_LOADS("size=512M");
	ASSERT_EQ(0, enter_tdmafs(NULL));
	client = client_open();
	for (uint64_t size = 0; size < end; size += GRANULE) {
		int fd = open("log", O_RDWR | O_CREAT, 0600);

		ASSERT_EQ(0, write_pattern(fd, size, size + GRANULE));
		if (file_phys(fd, 0) != was_at)
			copied += size;
		was_at = file_phys(fd, 0);
		close(fd);
		for (int i = 0; i < 2; i++)
			ASSERT_LE(0, grant(&client, GRANULE));
	}
	TH_LOG("moves copied %zu MiB", (size_t)(copied / MIB));
	EXPECT_GE(2 * end, copied);
	EXPECT_TRUE(is_intact(open("log", O_RDONLY), end));
}

int main(int argc, char **argv)
{
	return run_without_modprobe(argc, argv);
}
