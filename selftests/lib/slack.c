// SPDX-License-Identifier: GPL-2.0-only
/* With TDMA_OPEN_SLACK the bytes behind each buffer can be read, and few buffers pay for that. */
#include "lib_hooks.h"

#define SLACK 64

FIXTURE(slack) {
	struct tdma_allocator *a;
	struct registry registry;
};

FIXTURE_VARIANT(slack) {
	bool hooks;
	size_t reserve;
	uint32_t flags;
};

FIXTURE_VARIANT_ADD(slack, plain) { .hooks = false };
FIXTURE_VARIANT_ADD(slack, hooks) { .hooks = true };
FIXTURE_VARIANT_ADD(slack, reserve) { .reserve = SMALL_POOL - GRANULE };
FIXTURE_VARIANT_ADD(slack, debug) { .flags = TDMA_OPEN_DEBUG };

FIXTURE_SETUP(slack)
{
	struct tdma_hooks hooks = { register_range, release_range, &self->registry };

	self->a = OPEN_WITH(.flags = TDMA_OPEN_SLACK | variant->flags, .reserve = variant->reserve,
			    .hooks = variant->hooks ? &hooks : NULL);
	ASSERT_TRUE(tdma_has_slack(self->a));
}

FIXTURE_TEARDOWN(slack)
{
	if (_metadata->exit_code != KSFT_FAIL)
		close_empty(_metadata, self->a, variant->reserve);
}

static bool has_slack(const char *buffer)
{
	return can_read(buffer + tdma_requested_size(buffer), SLACK);
}

TEST(without_the_flag_the_next_granule_faults)
{
	struct tdma_allocator *a = tdma_open(NULL);
	char *buffer = tdma_alloc(a, GRANULE, 0);

	EXPECT_FALSE(tdma_has_slack(a));
	EXPECT_FALSE(has_slack(buffer));
	EXPECT_EQ(0, tdma_free(buffer));
	close_empty(_metadata, a, 0);
}

/* A trim gives up every granule that another client could take. */
static void expect_slack(struct __test_metadata *_metadata, struct tdma_allocator *a,
			 void *const *buffers, size_t count)
{
	ASSERT_EQ(0, tdma_trim(a));
	for (size_t i = 0; i < count; i++) {
		ASSERT_TRUE(!buffers[i] || has_slack(buffers[i]))
			TH_LOG("%zu bytes at %p", tdma_requested_size(buffers[i]), buffers[i]);
	}
}

TEST_F(slack, is_there_for_the_last_buffer_of_every_granule)
{
	static const size_t sizes[] = { 2 * KIB, 4 * KIB, 32 * KIB, 64 * KIB, MIB, GRANULE };
	static void *buffers[3 * GRANULE / (2 * KIB)];

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t count = 3 * GRANULE / sizes[i];

		ASSERT_EQ(count, alloc_until_full(self->a, sizes[i], buffers, count));
		/* Keep only those that end near a granule's end, and of those, every other. */
		for (size_t n = 0; n < count; n++) {
			uintptr_t last = (uintptr_t)buffers[n] + sizes[i] - 1;

			if (last / GRANULE % 2 || GRANULE - last % GRANULE > 2 * sizes[i]) {
				EXPECT_EQ(0, tdma_free(buffers[n]));
				buffers[n] = NULL;
			}
		}
		expect_slack(_metadata, self->a, buffers, count);
		EXPECT_EQ(0, free_all(buffers, count));
	}
}

/* Powers of two, and small multiples of them, are the sizes that end where granules do. */
TEST_F(slack, survives_alignment_resizing_and_trimming)
{
	static const size_t aligns[] = { 0, 0, 4 * KIB, 4 * KIB, MIB, GRANULE };
	void *buffers[6] = { 0 };
	uint64_t seed = 12;

	for (int round = 0; round < (on_device() ? 200 : 2000); round++) {
		void **slot = &buffers[next_random(&seed) % ARRAY_SIZE(buffers)];
		size_t align = aligns[next_random(&seed) % ARRAY_SIZE(aligns)];
		size_t size = GRANULE >> next_random(&seed) % (round % 4 ? 2 : 12);

		size *= 1 + next_random(&seed) % 2;
		if (round % 3 == 0) {
			*slot = tdma_realloc(self->a, *slot, size, align);
		} else {
			EXPECT_EQ(0, tdma_free(*slot));
			*slot = tdma_alloc_flags(self->a, size, align,
						 round % 17 ? 0 : TDMA_ALLOC_EXCLUSIVE);
		}
		ASSERT_NE(NULL, *slot);
		expect_slack(_metadata, self->a, buffers, ARRAY_SIZE(buffers));
		ASSERT_EQ(0, round % 50 ? 0 : tdma_check(self->a));
	}
	EXPECT_EQ(0, free_all(buffers, ARRAY_SIZE(buffers)));
}

TEST_F(slack, costs_far_less_than_padding)
{
	static void *buffers[2000];

	if (variant->flags || variant->reserve || getenv("TDMA_DEBUG"))
		SKIP(return, "red zones or the reserve hide what it costs");
	for (size_t size = 4 * KIB; size <= 64 * KIB; size *= 4) {
		size_t count = 7 * MIB / size;

		for (size_t i = 0; i < count; i++)
			buffers[i] = tdma_alloc(self->a, size, 4 * KIB);
		EXPECT_LE(7 * MIB, stats_of(self->a).bytes_in_use);
		EXPECT_GE(7 * MIB + 4 * SLACK, stats_of(self->a).bytes_in_use);
		EXPECT_GE(8 * MIB, stats_of(self->a).bytes_reserved);
		EXPECT_EQ(0, free_all(buffers, count));
		EXPECT_EQ(0, tdma_trim(self->a));
	}
}

/* The end of each grant is a gap of just the size of these buffers, and of no use to them. */
TEST_F(slack, hides_no_gap_that_fits)
{
	void *buffers[512];
	size_t reserved;

	ASSERT_EQ(512, alloc_until_full(self->a, 64 * KIB, buffers, 512));
	reserved = stats_of(self->a).bytes_reserved;
	for (size_t i = 0; i < 512; i += 2)
		EXPECT_EQ(0, tdma_free(buffers[i]));
	for (size_t i = 0; i < 512; i += 2)
		buffers[i] = tdma_alloc(self->a, 64 * KIB, 0);
	EXPECT_EQ(reserved, stats_of(self->a).bytes_reserved);
	EXPECT_EQ(0, free_all(buffers, 512));
}

TEST_F(slack, counts_against_the_pool)
{
	if (variant->reserve || on_device())
		SKIP(return, "a reserve has it for free, and the module's pool is larger");
	EXPECT_FAILS(tdma_alloc_wait(self->a, SMALL_POOL, 0, 0, -1), ENOMEM, "too large");
}

/* Fills @total with equal buffers, which must leave room for nothing else. */
static void expect_exact_fit(struct __test_metadata *_metadata, struct tdma_allocator *a,
			     size_t total, size_t align, int err)
{
	void *buffers[16];

	for (size_t count = 1; count <= ARRAY_SIZE(buffers) && total / count >= align; count *= 2) {
		for (size_t i = 0; i < count; i++)
			ASSERT_NE(NULL, buffers[i] = tdma_alloc(a, total / count, align));
		EXPECT_EQ(total, stats_of(a).bytes_in_use);
		EXPECT_FAILS(tdma_alloc(a, 1, 0), err, "cannot allocate");
		expect_slack(_metadata, a, buffers, count);
		EXPECT_EQ(0, tdma_check(a));
		EXPECT_EQ(0, free_all(buffers, count));
	}
}

TEST_F(slack, does_not_count_against_the_limit)
{
	if (variant->flags || getenv("TDMA_DEBUG"))
		SKIP(return, "red zones change the sizes");
	EXPECT_EQ(0, tdma_set_limit(self->a, 4 * GRANULE));
	for (size_t align = 64; align <= GRANULE; align *= 32)
		expect_exact_fit(_metadata, self->a, 4 * GRANULE, align, EDQUOT);
}

TEST(it_takes_nothing_from_a_reserve)
{
	if (getenv("TDMA_DEBUG"))
		SKIP(return, "red zones change the sizes");
	/* On the host backend, the larger one ends where the window does. */
	for (size_t reserve = SMALL_POOL / 2; reserve <= SMALL_POOL; reserve *= 2) {
		struct tdma_allocator *a = OPEN_WITH(.flags = TDMA_OPEN_SLACK, .reserve = reserve);

		ASSERT_NE(NULL, a);
		for (size_t align = 64; align <= GRANULE; align *= 32)
			expect_exact_fit(_metadata, a, reserve, align, ENOMEM);
		close_empty(_metadata, a, reserve);
	}
}

int main(int argc, char **argv)
{
	return run_in_small_pool(argc, argv);
}
