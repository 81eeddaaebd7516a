// SPDX-License-Identifier: GPL-2.0-only
/* What keeps a granule allocated, and that its next holder never sees the last one's data. */
#include <sys/resource.h>

#include "kmod_test.h"

static uint64_t free_bytes(void)
{
	return sysfs_counter("free_bytes");
}

TEST_F(pool, the_next_process_finds_only_zeroes)
{
	const size_t size = 8 * GRANULE;

	for (int wait_for_worker = 0; wait_for_worker < 2; wait_for_worker++) {
		pid_t writer;

		IN_CHILD(writer) {
			struct client own = client_open();

			EXPECT_TRUE(EVENTUALLY(grant_at(&own, 0, size) == 0));
			memset(own.window, 0xa5, size);
		}
		ASSERT_EQ(0, wait_for(writer));
		ASSERT_TRUE(EVENTUALLY(free_bytes() == SMALL_POOL));
		if (wait_for_worker)
			ASSERT_TRUE(EVENTUALLY(!sysfs_counter("dirty_bytes")));
		ASSERT_EQ(0, grant_at(&self->c, 0, size));
		EXPECT_TRUE(all_bytes(self->c.window, size, 0));
		ASSERT_EQ(0, give_back(&self->c, 0, size));
	}
}

TEST_F(pool, an_allocation_zeroes_what_the_worker_has_not_reached)
{
	struct client clients[] = { self->c, client_open() };

	for (int round = 0; round < 6; round++) {
		struct client *c = &clients[round % 2];

		ASSERT_EQ(0, GRANT(c, .length = SMALL_POOL, .timeout_ms = PATIENCE_MS));
		for (size_t at = SMALL_POOL; at; at -= GRANULE / 2) {
			ASSERT_EQ(0, c->window[at - 1]);
			c->window[at - 1] = 1;
		}
		ASSERT_EQ(0, give_back(c, 0, SMALL_POOL));
	}
}

TEST_F(pool, a_pinned_granule_goes_to_nobody_until_it_is_let_go)
{
	struct client other = client_open();
	char page[PAGE];
	int pin;

	ASSERT_EQ(0, grant_at(&self->c, 0, 2 * GRANULE));
	memset(self->c.window + 7 * PAGE, 0x77, PAGE);
	pin = pin_page(self->c.window + 7 * PAGE);
	ASSERT_EQ(0, give_back(&self->c, 0, 2 * GRANULE));

	EXPECT_EQ(-1, peek(self->c.window + 7 * PAGE));
	EXPECT_EQ(-ENOENT, give_back(&self->c, 0, GRANULE));
	EXPECT_TRUE(EVENTUALLY(sysfs_counter("quarantined_bytes") == GRANULE));
	EXPECT_EQ(GRANULE, grant(&other, SMALL_POOL - GRANULE));
	EXPECT_EQ(-ENOMEM, grant(&other, GRANULE));
	EXPECT_EQ(-EBUSY, grant_at(&self->c, 0, GRANULE));

	/* Reading the pipe drops the reference. A request checks the quarantine before it fails. */
	ASSERT_EQ(PAGE, read(pin, page, PAGE));
	EXPECT_TRUE(all_bytes(page, PAGE, 0x77));
	ASSERT_EQ(0, grant(&other, GRANULE));
	EXPECT_TRUE(all_bytes(other.window, GRANULE, 0));
}

TEST_F(pool, a_pin_outlives_its_client_and_then_drains_unasked)
{
	int pin;

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	pin = pin_page(self->c.window);
	client_close(&self->c);
	EXPECT_TRUE(EVENTUALLY(sysfs_counter("quarantined_bytes") == GRANULE));
	EXPECT_EQ(SMALL_POOL - GRANULE, free_bytes());
	close(pin);
	EXPECT_TRUE(EVENTUALLY(free_bytes() == SMALL_POOL));
}

TEST_F(pool, a_mapping_keeps_the_client_after_close)
{
	ASSERT_EQ(0, grant_at(&self->c, 0, 2 * GRANULE));
	self->c.window[0] = 5;
	munmap(self->c.idle, self->c.info.out_idle_length);
	close(self->c.fd);

	EXPECT_EQ(5, peek(self->c.window));
	EXPECT_EQ(0, peek(self->c.window + GRANULE));
	EXPECT_EQ(SMALL_POOL - 2 * GRANULE, free_bytes());
	munmap(self->c.window, self->c.info.out_length);
	EXPECT_TRUE(EVENTUALLY(free_bytes() == SMALL_POOL));
}

TEST_F(pool, a_parent_keeps_its_bytes_when_its_child_exits)
{
	pid_t child;

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	IN_CHILD(child)
		memset(self->c.window, 3, GRANULE);
	ASSERT_EQ(0, wait_for(child));
	EXPECT_TRUE(all_bytes(self->c.window, GRANULE, 3));
}

TEST_F(pool, a_child_keeps_its_bytes_when_its_parent_exits)
{
	atomic_int *step = shared_memory(sizeof(*step));
	pid_t parent;

	IN_CHILD(parent) {
		struct client own = client_open();

		EXPECT_EQ(0, grant_at(&own, 0, GRANULE));
		memset(own.window, 4, GRANULE);
		/* Not IN_CHILD(): this child must outlive its parent. It exits after a timeout. */
		if (!fork())
			*step = EVENTUALLY(*step == 1) && all_bytes(own.window, GRANULE, 4) ? 2 : 3;
	}
	ASSERT_EQ(0, wait_for(parent));
	EXPECT_EQ(SMALL_POOL - GRANULE, free_bytes());
	*step = 1;
	EXPECT_TRUE(EVENTUALLY(*step != 1));
	EXPECT_EQ(2, atomic_load(step));
}

TEST_F(pool, a_free_reaches_a_forked_childs_mapping)
{
	pid_t child;

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	self->c.window[0] = 6;
	IN_CHILD(child) {
		EXPECT_EQ(6, peek(self->c.window));
		raise(SIGSTOP);
		EXPECT_EQ(-1, peek(self->c.window));
	}
	ASSERT_EQ(child, waitpid(child, NULL, WUNTRACED));
	EXPECT_EQ(0, give_back(&self->c, 0, GRANULE));
	EXPECT_TRUE(EVENTUALLY(free_bytes() == SMALL_POOL));
	kill(child, SIGCONT);
	EXPECT_EQ(0, wait_for(child));
}

static void work_until_killed(uint64_t seed, atomic_int *rounds)
{
	struct client own = client_open();

	for (;;) {
		size_t size = (next_random(&seed) % 4 + 1) * GRANULE;
		int64_t offset = grant(&own, size);

		++*rounds;
		if (offset < 0) {
			client_close(&own);
			own = client_open();
			continue;
		}
		if (own.window[offset + size - 1]++)
			abort();
		if (next_random(&seed) % 2)
			give_back(&own, offset, size);
	}
}

TEST_F(pool, everything_comes_back_after_a_kill_in_the_middle_of_work)
{
	atomic_int *rounds = shared_memory(sizeof(*rounds));

	for (int round = 0; round < 10; round++) {
		pid_t workers[2];

		*rounds = 0;
		for (int i = 0; i < 2; i++)
			IN_CHILD(workers[i])
				work_until_killed(2 * round + i, rounds);
		EXPECT_TRUE(EVENTUALLY(*rounds > 3 * round));
		for (int i = 0; i < 2; i++)
			kill(workers[i], SIGKILL);
		for (int i = 0; i < 2; i++)
			EXPECT_EQ(128 + SIGKILL, wait_for(workers[i]));
		ASSERT_TRUE(EVENTUALLY(free_bytes() == SMALL_POOL));
	}
}

TEST_F(pool, an_export_with_no_descriptor_to_spare_holds_nothing)
{
	struct rlimit limit, none;

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	ASSERT_EQ(0, getrlimit(RLIMIT_NOFILE, &limit));
	none = (struct rlimit){ 0, limit.rlim_max };
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &none));
	EXPECT_EQ(-EMFILE, export_at(&self->c, 0, GRANULE));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &limit));
	ASSERT_EQ(0, give_back(&self->c, 0, GRANULE));
	EXPECT_EQ(0, sysfs_counter("exported_bytes"));
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
