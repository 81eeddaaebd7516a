// SPDX-License-Identifier: GPL-2.0-only
/* RDMA, over a software device whose packets never leave the guest. */
#include "held_buffer.h"
#include "rdma.h"

#define COPY (64 * KIB)

FIXTURE(rdma) {
	struct rdma rdma;
	struct tdma_hooks hooks;
	unsigned int registrations;
	size_t registered_bytes;
	struct ibv_mr *held_mr;
};

static int count_and_register(void *context, struct tdma_grant *grant)
{
	FIXTURE_DATA(rdma) * self = context;

	self->registrations++;
	self->registered_bytes += grant->length;
	return rdma_register(self->rdma.pd, grant);
}

FIXTURE_SETUP(rdma)
{
	ASSERT_EQ(0, rdma_open(&self->rdma));
	self->hooks = (struct tdma_hooks){ count_and_register, rdma_deregister, self };
}

FIXTURE_TEARDOWN_PARENT(rdma)
{
	expect_pool_free(_metadata);
}

/* Send the pattern from one new buffer's end to another's, with the keys of their grants. */
static void transfer(struct __test_metadata *_metadata, struct rdma *rdma,
		     struct tdma_allocator *a, size_t size)
{
	char *source = tdma_alloc(a, size, 0), *target = tdma_alloc(a, size, 0);
	size_t length = size < COPY ? size : COPY, tail = size - length;
	struct tdma_grant from, to;

	ASSERT_EQ(0, tdma_find_grant(source, &from));
	ASSERT_EQ(0, tdma_find_grant(target, &to));
	fill_pattern(source + tail, length);
	memset(target + tail, 0, length);
	ASSERT_EQ(0, rdma_write(rdma, target + tail, ((struct ibv_mr *)to.cookie)->rkey,
				source + tail, ((struct ibv_mr *)from.cookie)->lkey, length));
	EXPECT_TRUE(has_pattern(target + tail, length, 0));
	EXPECT_EQ(0, tdma_free(source));
	EXPECT_EQ(0, tdma_free(target));
}

TEST_F(rdma, one_registration_serves_every_buffer_of_a_reserve)
{
	struct tdma_allocator *a = OPEN_WITH(.reserve = 24 * MIB, .hooks = &self->hooks);

	ASSERT_NE(NULL, a)
		TH_LOG("%s", tdma_last_error());
	for (size_t i = 0; i < SAMPLE_COUNT; i++)
		transfer(_metadata, &self->rdma, a, sample_sizes[i]);
	EXPECT_EQ(1, self->registrations);
	close_empty(_metadata, a, 24 * MIB);
	expect_pool_free(_metadata);
}

TEST_F(rdma, a_reserve_over_the_locked_memory_limit_is_refused)
{
	ASSERT_TRUE(limit_locked_memory());
	EXPECT_FAILS(OPEN_WITH(.reserve = 2 * GRANULE, .hooks = &self->hooks), ENOMEM, "hook");
	expect_pool_free(_metadata);
}

TEST_F(rdma, hooks_register_what_is_granted_and_no_more)
{
	struct tdma_allocator *a = OPEN_WITH(.hooks = &self->hooks);
	void *buffer;

	EXPECT_EQ(0, self->registrations);
	buffer = tdma_alloc(a, MIB, 0);
	EXPECT_EQ(1, self->registrations);
	EXPECT_EQ(pool_counter("used_bytes"), self->registered_bytes);
	EXPECT_LT(self->registered_bytes, pool_counter("total_bytes"));
	EXPECT_EQ(0, tdma_free(buffer));

	transfer(_metadata, &self->rdma, a, MIB);
	transfer(_metadata, &self->rdma, a, 5 * MIB);
	EXPECT_EQ(0, tdma_trim(a));
	expect_pool_free(_metadata);
}

TEST_F(rdma, a_deregistered_buffer_leaves_nothing_quarantined)
{
	struct tdma_allocator *a = tdma_open(NULL);
	char *buffer = tdma_calloc(a, 2, GRANULE);
	struct ibv_mr *mr = ibv_reg_mr(self->rdma.pd, buffer, 2 * GRANULE, RDMA_ACCESS);

	ASSERT_NE(NULL, mr);
	fill_pattern(buffer, GRANULE);
	ASSERT_EQ(0, rdma_write(&self->rdma, buffer + GRANULE, mr->rkey, buffer, mr->lkey,
				GRANULE));
	EXPECT_TRUE(has_pattern(buffer + GRANULE, GRANULE, 0));

	EXPECT_EQ(0, ibv_dereg_mr(mr));
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(0, tdma_trim(a));
	expect_pool_free(_metadata);
}

/*
 * A program that registers without hooks can free a buffer that is still registered. The library
 * then marks its granules idle.
 */
TEST_F(rdma, idle_granules_are_not_taken_while_registered)
{
	size_t size = pool_counter("total_bytes");
	struct held_buffer held = { .other = client_open() };
	char *buffer = tdma_alloc(tdma_open(NULL), size, 0);
	struct ibv_mr *mr = ibv_reg_mr(self->rdma.pd, buffer, HELD_SIZE, RDMA_ACCESS);

	ASSERT_NE(NULL, mr);
	fill_pattern(buffer, HELD_SIZE);
	ASSERT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(HELD_SIZE, grant(&held.other, size - HELD_SIZE));
	EXPECT_EQ(-ENOMEM, grant(&held.other, GRANULE));

	EXPECT_EQ(0, ibv_dereg_mr(mr));
	expect_returned(_metadata, &held);
}

static int hold(void *context, struct held_buffer *held)
{
	FIXTURE_DATA(rdma) * self = context;

	self->held_mr = ibv_reg_mr(self->rdma.pd, held->address, HELD_SIZE, RDMA_ACCESS);
	if (!self->held_mr)
		return -errno;
	held->key = (uint64_t)self->held_mr->rkey << 32 | self->held_mr->lkey;
	return 0;
}

static struct held_buffer *test_abandoned(struct __test_metadata *_metadata,
					  FIXTURE_DATA(rdma) * self, enum ending ending)
{
	struct held_buffer *held = abandon_held_buffer(_metadata, ending, hold, self);
	uint32_t rkey = held->key >> 32, lkey = held->key;
	void *scratch = shared_memory(COPY);
	struct ibv_mr *mr = ibv_reg_mr(self->rdma.pd, scratch, COPY, RDMA_ACCESS);
	size_t from = GRANULE - COPY / 2;

	ASSERT_NE(NULL, mr);
	EXPECT_EQ(0, rdma_write(&self->rdma, held->address, rkey, held->address + from, lkey,
				COPY));
	EXPECT_EQ(0, rdma_write(&self->rdma, scratch, mr->rkey, held->address, lkey, COPY));
	EXPECT_TRUE(has_pattern(scratch, COPY, from));
	expect_withheld(_metadata, held, "quarantined_bytes");
	return held;
}

TEST_F(rdma, a_freed_buffer_is_withheld_until_it_is_deregistered)
{
	struct held_buffer *held = test_abandoned(_metadata, self, FREED);

	ASSERT_EQ(0, ibv_dereg_mr(self->held_mr));
	expect_returned(_metadata, held);
}

TEST_F(rdma, a_killed_owners_buffer_is_withheld_until_the_device_is_closed)
{
	struct held_buffer *held = test_abandoned(_metadata, self, KILLED);

	rdma_close(&self->rdma);
	expect_returned(_metadata, held);
}

int main(int argc, char **argv)
{
	prepare_or_exit("rdma", &argc, &argv);
	/* Load libibverbs's drivers once, and not in each test's process. */
	ibv_free_device_list(ibv_get_device_list(NULL));
	return test_harness_run(argc, argv);
}
