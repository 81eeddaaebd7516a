// SPDX-License-Identifier: GPL-2.0-only
/* tdmactl create, resize and destroy, and how the other commands show what they leave. */
#include "run_tdmactl.h"
#include "tdmafs.h"

#define EXPECT_REFUSAL(words, cause) do {	\
	EXPECT_HAS(tdmactl(words), cause);	\
	EXPECT_EQ(1, status);			\
} while (0)

TEST_F(fresh, a_new_pool_takes_the_lowest_free_number)
{
	struct client user = client_open();

	EXPECT_STREQ("/dev/tdma2\n", tdmactl("create size=4M"));
	EXPECT_STREQ("", tdmactl("destroy tdma1"));
	EXPECT_STREQ("{\"pool\":1,\"device\":\"/dev/tdma1\"}\n",
		     tdmactl("create -j size=4M max=64M layout=scattered node=0"));
	EXPECT_EQ(64 * MIB, info_of(open("/dev/tdma1", O_RDWR | O_CLOEXEC)).out_length);
	EXPECT_REFUSAL("-p 2 create size=4M", "tdmactl: cannot create tdma2: ");
	EXPECT_REFUSAL("create size=1T", "can spare");
	EXPECT_REFUSAL("destroy 9", "cannot destroy tdma9: there is no ");
	EXPECT_LE(0, grant(&user, GRANULE));

	become_user(BOB);
	EXPECT_REFUSAL("create size=2M", "only the host's root can");
	EXPECT_REFUSAL("resize 2 2M", "only the host's root can");
	EXPECT_REFUSAL("destroy 2", "only the host's root can");
}

TEST_F(fresh, views_show_layouts_and_what_is_absent)
{
	struct client client = client_open();

	EXPECT_RUNS("create size=0 max=1G layout=scattered");
	EXPECT_HAS(tdmactl("pools 2"), "] 0 of 0 (0%), node 0, scattered, size 0, max 1 GiB\n");
	EXPECT_HAS(tdmactl("pools -j 2"),
		   "\"layout\":\"scattered\",\"size_bytes\":0,\"max_bytes\":1073741824,");
	EXPECT_HAS(tdmactl("map 2"), "1 GiB  absent");
	EXPECT_HAS(tdmactl("check 2"), "is scattered, and has a max of 1 GiB");
	EXPECT_HAS(tdmactl("metrics"), "tdma_pool_max_bytes{pool=\"2\"} 1073741824\n");
	EXPECT_HAS(tdmactl("metrics"), "tdma_pool_scattered{pool=\"2\"} 1\n");

	ASSERT_LE(0, grant_at(&client, 6 * GRANULE, GRANULE));
	EXPECT_STREQ("", tdmactl("resize 0 8M"));
	EXPECT_HAS(tdmactl("pools 0"), "2 MiB of 8 MiB (25%), node 0, max 32 MiB\n");
	EXPECT_HAS(tdmactl("map 0"), " 0  ...___A\n");
	EXPECT_EQ(-ENOMEM, grant(&client, 8 * MIB));
	EXPECT_HAS(tdmactl("why"), "free at least 2 MiB more, or sudo tdmactl resize 0 10M\n");
}

TEST_F(fresh, every_view_works_with_no_pool)
{
	EXPECT_RUNS("destroy 0");
	EXPECT_RUNS("destroy 1");
	EXPECT_HAS(tdmactl(""), "There is no pool");
	EXPECT_STREQ("[]\n", tdmactl("-j metrics"));
	EXPECT_STREQ("[]\n", tdmactl("-j map"));
	EXPECT_RUNS("top -1");
	EXPECT_RUNS("why");
	EXPECT_REFUSAL("check", "the module has no pool");
	EXPECT_REFUSAL("quota default 1G", "there is no pool");
}

TEST_F(fresh, a_shrink_says_how_far_it_got_and_who_is_in_the_way)
{
	make_sample_pool();
	EXPECT_REFUSAL("resize 0 2M", "; its size is now 16 MiB\n");
	EXPECT_HAS(output, "  train\n");
	EXPECT_HAS(output, "  serve\n");
	EXPECT_HAS(output, with_pid("2 MiB is still pinned, and was freed by train (pid %d,"));
	EXPECT_REFUSAL("resize 0 64M", "max");
}

TEST_F(fresh, destroying_is_refused_with_names_until_the_last_has_gone)
{
	struct sample_pool sample = make_sample_pool();
	int file;

	ASSERT_EQ(0, use_private_mounts() ?: mount_tdmafs(MOUNT_POINT, "pool=0"));
	file = create_file(MOUNT_POINT "/weights", MIB);
	EXPECT_REFUSAL("destroy 0", "  train\n");
	EXPECT_HAS(output, "file " MOUNT_POINT "/weights\n");
	EXPECT_HAS(output, "It is mounted on " MOUNT_POINT "\n");
	EXPECT_EQ(32 * MIB, sysfs_counter("total_bytes"));

	client_close(&sample.alice);
	client_close(&sample.bob);
	ASSERT_FALSE(close(file) || umount(MOUNT_POINT));
	EXPECT_REFUSAL("destroy 0", "2 MiB is still exported, and was freed by ");
	EXPECT_HAS(output, "2 MiB is still pinned");
	EXPECT_HAS(output, with_pid("is open in serve (pid %d)\n"));

	for (int fd = 3; fd < 64; fd++)
		close(fd);
	EXPECT_TRUE(EVENTUALLY(!*tdmactl("destroy 0")));
	EXPECT_EQ(-1, access("/dev/tdma0", F_OK));
}

TEST_F(fresh, a_long_call_shows_progress_until_a_signal_ends_it)
{
	int terminal;
	pid_t create = start_on_terminal(&terminal, "create size=1G layout=scattered");
	int64_t start = now_ms();
	bool progress = shows(terminal, ", on the way to 1 GiB");

	if (!progress && now_ms() - start < 500)
		SKIP(return, "this machine makes the pool before there is progress to show");
	ASSERT_TRUE(progress);
	kill(create, SIGINT);
	if (!shows(terminal, "\033[Ktdmactl: cannot create the pool: ") && strstr(output, "/dev/"))
		SKIP(return, "the pool was complete before the signal came");
	EXPECT_HAS(output, "tdmactl: cannot create the pool: ");
	EXPECT_EQ(128 + SIGINT, wait_for(create));
	EXPECT_EQ(-1, access("/dev/tdma2", F_OK));
}

int main(int argc, char **argv)
{
	return run_without_modprobe(argc, argv);
}
