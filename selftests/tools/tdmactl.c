// SPDX-License-Identifier: GPL-2.0-only
/* Each of tdmactl's commands on a real pool. formats.c has the slower tests. */
#include <tdma/tdma.h>

#include "run_tdmactl.h"

TEST_F(fresh, people_get_a_bar_a_table_and_a_picture)
{
	make_sample_pool();
	EXPECT_HAS(tdmactl(""), "tdma0  [############++++==!!............] 20 MiB of 32 MiB (62%)");
	EXPECT_HAS(output, "used 16 MiB, of which idle 4 MiB, exported 2 MiB, quarantined 2 MiB\n");
	EXPECT_HAS(output, "free 12 MiB, longest run 8 MiB\n");
	EXPECT_HAS(output, "tdma1  [................................] 0 of 4 MiB");
	EXPECT_FALSE(strchr(output, '\033'));
	EXPECT_EQ(0, status);

	EXPECT_HAS(tdmactl("clients"),
		   with_pid("%d 61000         12 MiB     4 MiB     2 MiB       2 MiB  train\n"));

	EXPECT_HAS(tdmactl("map /dev/tdma0"), " 0  AAAAaa=!..BB....\n");
	EXPECT_HAS(output, with_pid("A    12 MiB  train (pid %d, user 61000); 4 MiB idle, as a\n"));
	EXPECT_HAS(output, "12 MiB  free, in 2 runs; the longest is 8 MiB (33% fragmented)\n");
	EXPECT_FALSE(strstr(output, "tdma1"));

	become_user(BOB);
	EXPECT_HAS(tdmactl("clients"), "Other users' clients use 12 MiB; root can list them.\n");
	EXPECT_FALSE(strstr(output, "train"));
}

TEST_F(fresh, why_knows_what_the_library_refused)
{
	struct tdma_options options = { .size = sizeof(options), .backend = TDMA_BACKEND_DEVICE };
	struct tdma_allocator *a = tdma_open(&options);

	ASSERT_NE(NULL, a);
	EXPECT_EQ(NULL, tdma_alloc(a, 40 * MIB, 0));
	EXPECT_HAS(tdmactl("why"), "was refused 40 MiB");
	EXPECT_HAS(output, "the whole pool is smaller than that");
	ASSERT_TRUE(set_pool_file("quota_bytes", "8M"));
	EXPECT_EQ(NULL, tdma_alloc_wait(a, 10 * MIB, 0, 0, -1));
	EXPECT_HAS(tdmactl("why"), "was refused 10 MiB");
	EXPECT_HAS(output, "over quota");
	EXPECT_EQ(2, occurrences(tdmactl("events --once"), "was refused"));
	tdma_close(a);
}

TEST_F(fresh, a_client_that_outlives_its_opener_is_marked)
{
	pid_t opener;
	siginfo_t how;
	int hold[2];
	char byte;

	ASSERT_EQ(0, pipe2(hold, O_CLOEXEC));
	IN_CHILD(opener) {
		struct client c = client_open();

		close(hold[1]);
		if (!fork())
			_exit((int)read(hold[0], &byte, 1));
		EXPECT_LE(0, grant(&c, 4 * MIB));
		EXPECT_HAS(tdmactl("-j clients"), "\"opener_gone\":false,");
		EXPECT_FALSE(strstr(tdmactl("clients"), "gone"));
	}
	/* First as a zombie, and then when it has been reaped. */
	ASSERT_EQ(0, waitid(P_PID, opener, &how, WEXITED | WNOWAIT));
	EXPECT_HAS(tdmactl("-j clients"), "\"opener_gone\":true,");
	EXPECT_EQ(0, wait_for(opener));
	EXPECT_HAS(tdmactl("clients"), " (gone)\n(gone): the opener has exited");
	EXPECT_EQ(4 * MIB, sysfs_counter("used_bytes"));
	close(hold[1]);
	EXPECT_TRUE(EVENTUALLY(!sysfs_counter("used_bytes")));
}

TEST_F(fresh, why_names_the_cause_and_a_fix_that_works)
{
	struct sample_pool sample = make_sample_pool();
	char fix[100];

	close(sample.pin);
	ASSERT_TRUE(EVENTUALLY(!sysfs_counter("quarantined_bytes")));
	*sample.alice.idle = 0;
	EXPECT_EQ(-ENOSPC, grant(&sample.bob, 10 * MIB));
	EXPECT_EQ(-ENOMEM, grant(&sample.alice, 64 * MIB));
	EXPECT_EQ(-ENOMEM, grant(&sample.alice, 20 * MIB));
	EXPECT_HAS(tdmactl("why"), with_pid("serve (pid %d, user 61001) was refused 10 MiB\n"));
	EXPECT_HAS(output, "fragmented: 14 MiB was free, but in no suitable run; the longest");
	EXPECT_HAS(output, "out of memory: 14 MiB of 32 MiB was free, 2 MiB exported\n");
	EXPECT_HAS(output, "free at least 6 MiB more");
	EXPECT_HAS(strstr(output, "Holding memory now") ?: "", "train\n");
	EXPECT_FALSE(strstr(output, "64 MiB"));

	ASSERT_TRUE(set_pool_file("quota_bytes", "4m"));
	EXPECT_EQ(-EDQUOT, grant(&sample.bob, 6 * MIB));
	EXPECT_HAS(tdmactl("why serve"), "over quota: the user held 4 MiB, and may hold 4 MiB");
	EXPECT_FALSE(strstr(output, "out of memory"));
	ASSERT_EQ(1, sscanf(strstr(output, "sudo ") ?: "", "sudo tdmactl %99[^\n]", fix));
	EXPECT_STREQ("", tdmactl(fix));
	EXPECT_LE(0, grant(&sample.bob, 6 * MIB));
}

TEST_F(fresh, a_name_stays_text)
{
	named_client(AWKWARD_NAME, ALICE);
	EXPECT_HAS(tdmactl("clients"), "  " AWKWARD_SHOWN "\xc3\xa9\n");
	EXPECT_HAS(tdmactl("clients --json"),
		   "\"\\\"\\u000a\\u001b[1m\\\\\\ufffd\\u009b\\u202e\\u00e9\",\"uid\":61000,");
	EXPECT_HAS(tdmactl("metrics"), "name=\"\\\"\\\\x0a\\\\x1b[1m\\\\x5c\\\\xff");
}

static int64_t time_to_list(void)
{
	int64_t start = now_ms();

	tdmactl("clients");
	return now_ms() - start;
}

TEST_F(fresh, a_thousand_clients_are_listed_whole_and_promptly)
{
	int64_t none = time_to_list(), thousand;

	open_many_clients(1000);
	thousand = time_to_list();
	TH_LOG("no client took %d ms, and 1,000 took %d", (int)none, (int)thousand);
	EXPECT_GT(10 * none + PROMPT_MS, thousand);
	EXPECT_EQ(1 + 1000, occurrences(output, "\n"));
}

TEST_F(fresh, top_is_live_fits_the_screen_and_gives_the_terminal_back)
{
	int terminal;
	pid_t top = start_on_terminal(&terminal, "top -i 0.5");
	struct termios mode;

	ASSERT_TRUE(shows(terminal, "0 clients"));
	EXPECT_HAS(output, "\033[1mtdma0");
	make_sample_pool();
	open_many_clients(8);
	EXPECT_TRUE(shows(terminal, "train"));
	EXPECT_TRUE(shows(terminal, "and 7 others, holding 0"));
	ASSERT_EQ(1, write(terminal, "q", 1));
	/* Text that never comes: this reads until the program has exited. */
	shows(terminal, "until it has gone");
	EXPECT_EQ(0, wait_for(top));
	ASSERT_EQ(0, tcgetattr(terminal, &mode));
	EXPECT_EQ(ICANON | ECHO, mode.c_lflag & (ICANON | ECHO));
}

TEST_F(fresh, events_shows_the_past_then_follows_until_an_unload)
{
	struct client client = client_open();
	int terminal;
	pid_t events;

	EXPECT_EQ(-ENOMEM, grant(&client, 64 * MIB));
	client_close(&client);
	events = start_on_terminal(&terminal, "NO_COLOR=1 events");
	ASSERT_TRUE(shows(terminal, "was refused 64 MiB; out of memory: 32 MiB of 32 MiB"));
	EXPECT_FALSE(strchr(output, '\033'));
	client = take_whole_pool(1);
	EXPECT_TRUE(shows(terminal, "tdma1: memory is low: 0 of 4 MiB was free"));
	EXPECT_FALSE(strstr(output, "refused"));
	client_close(&client);
	ASSERT_TRUE(EVENTUALLY(try_unload()));
	EXPECT_TRUE(shows(terminal, "tdmactl: the tdma module was unloaded"));
	EXPECT_EQ(1, wait_for(events));
}

int main(int argc, char **argv)
{
	return run_without_modprobe(argc, argv);
}
