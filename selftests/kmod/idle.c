// SPDX-License-Identifier: GPL-2.0-only
/* Idle granules, which a client has offered back through its bitmap: which the module takes. */
#include "kmod_test.h"

#define ALL_IDLE ((1ULL << SMALL_GRANULES) - 1)

static void mark_whole_pool_idle(struct __test_metadata *_metadata, struct client *client)
{
	ASSERT_EQ(0, grant(client, SMALL_POOL));
	for (size_t at = 0; at < SMALL_POOL; at += GRANULE)
		client->window[at] = 1;
	*client->idle = ALL_IDLE;
}

TEST_F(pool, a_stopped_process_loses_its_idle_granules_at_once)
{
	pid_t sleeper;

	IN_CHILD(sleeper) {
		struct client own = client_open();

		mark_whole_pool_idle(_metadata, &own);
		raise(SIGSTOP);
		EXPECT_EQ(0, atomic_load(own.idle));
		EXPECT_EQ(-1, peek(own.window));
	}
	ASSERT_EQ(sleeper, waitpid(sleeper, NULL, WUNTRACED));
	EXPECT_EQ(SMALL_POOL, sysfs_counter("idle_bytes"));
	EXPECT_EQ(0, grant(&self->c, SMALL_POOL));
	EXPECT_EQ(0, peek(self->c.window));
	EXPECT_EQ(0, sysfs_counter("idle_bytes"));
	kill(sleeper, SIGCONT);
	EXPECT_EQ(0, wait_for(sleeper));
}

TEST_F(pool, only_what_the_request_needs_is_taken)
{
	struct client other = client_open();

	mark_whole_pool_idle(_metadata, &self->c);
	*self->c.idle &= ~(1ULL << 2);
	EXPECT_EQ(3 * GRANULE, grant(&other, 3 * GRANULE));
	EXPECT_EQ(ALL_IDLE & ~0x3cULL, atomic_load(self->c.idle));
	EXPECT_EQ(1, peek(self->c.window));
	EXPECT_EQ(1, peek(self->c.window + 6 * GRANULE));

	EXPECT_EQ(9 * GRANULE, GRANT(&other, .flags = TDMA_IOC_ALLOC_AT | TDMA_IOC_ALLOC_QUIET,
				     .offset = 9 * GRANULE, .length = GRANULE));
	EXPECT_EQ(-1, peek(self->c.window + 9 * GRANULE));
}

TEST_F(pool, nothing_is_taken_in_vain)
{
	const uint64_t marked = ALL_IDLE & ~(1ULL << (SMALL_GRANULES / 2));
	struct client other = client_open_as(ALICE);

	mark_whole_pool_idle(_metadata, &self->c);
	*self->c.idle = marked;
	EXPECT_EQ(-ENOMEM, grant(&other, SMALL_POOL / 2 + GRANULE));
	EXPECT_EQ(-ENOMEM, GRANT(&other, .length = GRANULE, .flags = TDMA_IOC_ALLOC_TRY));
	ASSERT_TRUE(set_pool_file("quota_bytes", "2M"));
	EXPECT_EQ(-EDQUOT, grant(&other, 2 * GRANULE));
	EXPECT_EQ(marked, atomic_load(self->c.idle));
}

TEST_F(pool, free_memory_goes_before_idle_memory)
{
	struct client other = client_open();

	mark_whole_pool_idle(_metadata, &self->c);
	*self->c.idle = 1;
	ASSERT_EQ(0, give_back(&self->c, 20 * GRANULE, GRANULE));
	EXPECT_EQ(20 * GRANULE, grant(&other, GRANULE));
	EXPECT_EQ(1, atomic_load(self->c.idle));
}

TEST_F(pool, a_granule_that_something_holds_is_not_handed_on)
{
	struct client other = client_open();

	mark_whole_pool_idle(_metadata, &self->c);
	ASSERT_LE(0, export_at(&self->c, 0, GRANULE));
	pin_page(self->c.window + GRANULE);
	EXPECT_EQ(2 * GRANULE, grant(&other, GRANULE));
	EXPECT_EQ(1, peek(self->c.window));
}

TEST_F(pool, a_garbage_bitmap_harms_only_its_writer)
{
	struct client victim = client_open(), requester = client_open();

	ASSERT_EQ(0, grant_at(&victim, 0, SMALL_POOL - GRANULE));
	ASSERT_LE(0, grant(&self->c, GRANULE));
	victim.window[0] = 8;
	memset(self->c.idle, 0xff, self->c.info.out_idle_length);

	EXPECT_EQ(GRANULE, sysfs_counter("idle_bytes"));
	EXPECT_EQ(-ENOMEM, grant(&requester, 2 * GRANULE));
	EXPECT_EQ(SMALL_POOL - GRANULE, grant(&requester, GRANULE));
	EXPECT_EQ(-ENOMEM, grant(&self->c, GRANULE));
	EXPECT_EQ(8, peek(victim.window));
}

TEST_F(pool, a_grant_clears_its_bits)
{
	*self->c.idle = ALL_IDLE;
	ASSERT_EQ(GRANULE, grant_at(&self->c, GRANULE, 2 * GRANULE));
	EXPECT_EQ(ALL_IDLE & ~6ULL, atomic_load(self->c.idle));
	EXPECT_EQ(0, sysfs_counter("idle_bytes"));
}

TEST_F(pool, a_client_may_be_granted_its_own_idle_granules)
{
	mark_whole_pool_idle(_metadata, &self->c);
	EXPECT_EQ(0, grant(&self->c, SMALL_POOL));
	EXPECT_EQ(0, atomic_load(self->c.idle));
	EXPECT_EQ(0, peek(self->c.window));
}

TEST_F(pool, a_forked_child_does_not_inherit_the_bitmap)
{
	unsigned char resident;
	pid_t child;

	EXPECT_EQ(0, mincore(self->c.idle, PAGE, &resident));
	IN_CHILD(child)
		EXPECT_EQ(-1, mincore(self->c.idle, PAGE, &resident));
	EXPECT_EQ(0, wait_for(child));
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
