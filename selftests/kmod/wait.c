// SPDX-License-Identifier: GPL-2.0-only
/* Allocations that wait for memory. */
#include <sys/syscall.h>

#include "kmod_test.h"

static bool sleeps_in_ioctl(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/syscall", pid);
	if (number_in(path, "") != SYS_ioctl)
		return false;
	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	return strstr(text_at(path), ") S ");
}

static void ignore(int signal)
{
}

/* Start a child that waits for a granule, and exits with the errno. */
static pid_t start_waiter(struct __test_metadata *_metadata, const struct client *client)
{
	pid_t waiter;

	IN_CHILD(waiter) {
		int64_t result;

		signal(SIGUSR1, ignore);
		result = GRANT(client, .length = GRANULE, .timeout_ms = TDMA_WAIT_FOREVER);
		_exit(result < 0 ? -result : 0);
	}
	ASSERT_TRUE(EVENTUALLY(sleeps_in_ioctl(waiter)));
	return waiter;
}

TEST_F(pool, a_wait_runs_its_time_and_counts_as_one_failure)
{
	uint64_t failures = sysfs_counter("failures");
	int64_t start;

	ASSERT_EQ(0, grant(&self->c, SMALL_POOL));
	start = now_ms();
	EXPECT_EQ(-ETIMEDOUT, GRANT(&self->c, .length = GRANULE, .timeout_ms = 150));
	EXPECT_LE(149, now_ms() - start);
	EXPECT_EQ(failures + 1, sysfs_counter("failures"));
}

TEST_F(pool, a_free_an_idle_bit_or_a_dropped_pin_ends_a_wait)
{
	struct client other = client_open();
	pid_t waiter;
	int pin;

	ASSERT_EQ(0, grant(&self->c, SMALL_POOL));
	waiter = start_waiter(_metadata, &other);
	ASSERT_EQ(0, give_back(&self->c, 0, GRANULE));
	EXPECT_EQ(0, wait_for(waiter));

	waiter = start_waiter(_metadata, &other);
	*self->c.idle = 2;
	EXPECT_EQ(0, wait_for(waiter));

	waiter = start_waiter(_metadata, &other);
	pin = pin_page(self->c.window + 2 * GRANULE);
	ASSERT_EQ(0, give_back(&self->c, 2 * GRANULE, GRANULE));
	EXPECT_EQ(-1, peek(other.window + 2 * GRANULE));
	close(pin);
	EXPECT_EQ(0, wait_for(waiter));
	EXPECT_EQ(0, give_back(&other, 0, 3 * GRANULE));
}

TEST_F(pool, a_raised_quota_ends_a_wait)
{
	struct client user = client_open_as(ALICE);
	pid_t waiter;

	ASSERT_TRUE(set_pool_file("quota_bytes", "2M"));
	ASSERT_LE(0, grant(&user, GRANULE));
	waiter = start_waiter(_metadata, &user);
	ASSERT_TRUE(set_pool_file("quota_bytes", "4M"));
	EXPECT_EQ(0, wait_for(waiter));
}

TEST_F(pool, a_signal_ends_a_wait)
{
	pid_t waiter;

	ASSERT_EQ(0, grant(&self->c, SMALL_POOL));
	waiter = start_waiter(_metadata, &self->c);
	kill(waiter, SIGUSR1);
	EXPECT_EQ(EINTR, wait_for(waiter));

	waiter = start_waiter(_metadata, &self->c);
	kill(waiter, SIGKILL);
	EXPECT_EQ(128 + SIGKILL, wait_for(waiter));
}

TEST_F(pool, what_can_never_fit_does_not_wait)
{
	struct client user = client_open_as(ALICE);

	EXPECT_EQ(-ENOMEM, GRANT(&user, .length = user.info.out_length + GRANULE,
				 .timeout_ms = TDMA_WAIT_FOREVER));
	ASSERT_TRUE(set_pool_file("quota_bytes", "2M"));
	EXPECT_EQ(-EDQUOT, GRANT(&user, .length = 2 * GRANULE, .timeout_ms = TDMA_WAIT_FOREVER));
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
