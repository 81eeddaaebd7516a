// SPDX-License-Identifier: GPL-2.0-only
/* What small buffers have freed can be had in any size, though a few of them are still live. */
#include "lib_batch.h"

FIXTURE(sparse) {
	struct tdma_allocator *a;
	struct batch first, second;
	size_t total;
};

FIXTURE_VARIANT(sparse) {
	size_t smallest, largest;	/* of the buffers that fill the pool */
	size_t then;
};

FIXTURE_VARIANT_ADD(sparse, 4K_then_33K) { 4 * KIB, 4 * KIB, 33 * KIB };
FIXTURE_VARIANT_ADD(sparse, 4K_then_3K) { 4 * KIB, 4 * KIB, 3 * KIB };
FIXTURE_VARIANT_ADD(sparse, 2K_then_33K) { 2 * KIB, 2 * KIB, 33 * KIB };
FIXTURE_VARIANT_ADD(sparse, 10K_then_100K) { 10 * KIB, 10 * KIB, 100 * KIB };
FIXTURE_VARIANT_ADD(sparse, 32K_then_256K) { 32 * KIB, 32 * KIB, 256 * KIB };
FIXTURE_VARIANT_ADD(sparse, mixed_then_33K) { 2 * KIB, 32 * KIB, 33 * KIB };

/* Allocate until that fails. */
static struct batch fill_pool(struct tdma_allocator *a, size_t smallest, size_t largest)
{
	size_t room = stats_of(a).bytes_total / smallest + 1;
	struct batch batch = new_batch(a, room, smallest, largest);

	for (batch.count = 0; (batch.buffers[batch.count] = next_buffer(&batch));)
		batch.count++;
	return batch;
}

FIXTURE_SETUP(sparse)
{
	ASSERT_TRUE(EVENTUALLY(!pool_counter("quarantined_bytes")));
	self->a = tdma_open(NULL);
	self->total = on_device() ? SMALL_POOL : stats_of(self->a).bytes_total;
	self->first = fill_pool(self->a, variant->smallest, variant->largest);
	thin_batch(&self->first);
	ASSERT_EQ(0, tdma_trim(self->a));
	self->second = fill_pool(self->a, variant->then, variant->then);
}

FIXTURE_TEARDOWN(sparse)
{
	end_batch(&self->first);
	end_batch(&self->second);
	close_empty(_metadata, self->a, 0);
}

TEST_F(sparse, over_half_of_the_pool_can_be_had)
{
	TH_LOG("%zu%% of it", self->second.count * variant->then / (self->total / 100));
	EXPECT_GT(self->second.count * variant->then, self->total / 2);
}

/* The bytes in the size, such as "1.5 MiB", that comes before @words in @message; or -1. */
static double size_before(const char *message, const char *words)
{
	const char *end = strstr(message, words), *start = end, *prefixes = "BKMG", *prefix;
	char *unit;
	double size;

	for (int spaces = 0; end && start > message && spaces < 2; spaces += *start == ' ')
		start--;
	if (!end)
		return -1;
	size = strtod(start, &unit);
	prefix = strchr(prefixes, unit[1]);
	return unit > start && prefix ? size * (double)(1 << 10 * (prefix - prefixes)) : -1;
}

/* A figure may be rounded. */
static bool is_between(double figure, double least, double most)
{
	return figure >= 0 && figure >= 0.99 * least && figure <= 1.01 * most;
}

/* The pool is now full, and what is free lies in pieces that are too small. */
TEST_F(sparse, the_message_has_true_figures)
{
	double in_use = (double)stats_of(self->a).bytes_in_use;
	double unused = (double)self->total - in_use, said_free;
	const char *message;

	ASSERT_EQ(NULL, tdma_alloc(self->a, variant->then, 0));
	message = tdma_last_error();
	TH_LOG("with %.0f of %zu bytes in use: %s", in_use, self->total, message);
	said_free = size_before(message, strstr(message, " of ") ? " of " : " free");
	/* The padding at the ends of slabs is neither free nor in use. */
	EXPECT_TRUE(is_between(said_free, unused - (double)self->total / 50, unused));
	if (strstr(message, " in use"))
		EXPECT_TRUE(is_between(size_before(message, " in use"), in_use, in_use));
}

int main(int argc, char **argv)
{
	setenv("TDMA_HOST_SIZE", "256M", 1);
	if (on_device())
		occupy_rest_of_pool();
	return test_harness_run(argc, argv);
}
