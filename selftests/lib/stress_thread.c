// SPDX-License-Identifier: GPL-2.0-only
/* Short-lived threads pass buffers to each other, and check the contents of what they get. */
#include "lib_test.h"

#define THREADS		4
#define GENERATIONS	6
#define ROUNDS		1500
#define STAMP_STRIDE	(4 * KIB)

struct stress {
	void *_Atomic slots[64];
	struct tdma_allocator *a;
	atomic_uint next_seed, errors;
	atomic_ulong allocations;
};

#define REQUIRE(stress, condition) require(stress, condition, #condition)

static bool require(struct stress *stress, bool held, const char *condition)
{
	if (!held && stress->errors++ < 10)
		ksft_print_msg("false: %s; last error: %s\n", condition, tdma_last_error());
	return held;
}

/* Write @byte to the first 64 bytes, to one byte in each page, and to the last byte. */
static void stamp(unsigned char *buffer, size_t size, int byte)
{
	memset(buffer, byte, size < 64 ? size : 64);
	for (size_t at = STAMP_STRIDE; at < size; at += STAMP_STRIDE)
		buffer[at] = byte;
	buffer[size - 1] = byte;
}

static bool is_stamped(const unsigned char *buffer, size_t size, unsigned char byte)
{
	for (size_t at = STAMP_STRIDE; at < size; at += STAMP_STRIDE)
		if (buffer[at] != byte)
			return false;
	return all_bytes(buffer, size < 64 ? size : 64, byte) && buffer[size - 1] == byte;
}

/* The stamp depends on the size, so that a wrong size is caught too. */
static int stamp_for(const void *buffer, size_t size)
{
	return (size + (uintptr_t)buffer / 64) % 255 + 1;
}

static void *make_buffer(struct stress *stress, uint64_t *seed)
{
	size_t size = random_size(seed, next_random(seed) % 16 ? 16 : 22);
	size_t align = next_random(seed) % 8 ? 64 : 64 << next_random(seed) % 12;
	unsigned int flags = next_random(seed) % 8 || size > 64 * KIB ? 0 : TDMA_ALLOC_ZERO;
	void *buffer = tdma_alloc_flags(stress->a, size, align, flags);

	if (!REQUIRE(stress, buffer && (uintptr_t)buffer % align == 0))
		return NULL;
	REQUIRE(stress, !flags || all_bytes(buffer, size, 0));
	stamp(buffer, size, stamp_for(buffer, size));
	stress->allocations++;
	return buffer;
}

struct late_check {
	struct stress *stress;
	void *buffer;
	size_t size;
	int polls_left;
};

/* A fence that reads its buffer after the free, as a device would. */
__attribute__((no_sanitize_address)) static bool check_behind_fence(void *context)
{
	struct late_check *check = context;
	unsigned char *last = (unsigned char *)check->buffer + check->size - 1;

	if (check->polls_left--)
		return false;
	REQUIRE(check->stress, *last == stamp_for(check->buffer, check->size));
	free(check);
	return true;
}

static void check_and_free(struct stress *stress, void *buffer, uint64_t *seed)
{
	size_t size = tdma_requested_size(buffer), new_size = random_size(seed, 18);
	int byte = stamp_for(buffer, size);
	struct late_check *check;
	void *base = NULL;

	if (!buffer || !REQUIRE(stress, size && is_stamped(buffer, size, byte)))
		return;

	switch (next_random(seed) % 32) {
	case 0:
		buffer = tdma_realloc(stress->a, buffer, new_size, 0);
		REQUIRE(stress, buffer && *(unsigned char *)buffer == byte);
		break;
	case 1:
		check = malloc(sizeof(*check));
		*check = (struct late_check){ stress, buffer, size, 3 };
		REQUIRE(stress, !tdma_add_fence(buffer, check_behind_fence, check));
		break;
	case 2:
		tdma_find_buffer((char *)buffer + size - 1, &base, NULL);
		REQUIRE(stress, base == buffer && tdma_buffer_id(buffer));
		break;
	}
	REQUIRE(stress, !tdma_free(buffer));
}

static void *work(void *context)
{
	struct stress *stress = context;
	uint64_t seed = ++stress->next_seed;

	for (int round = 1; round <= ROUNDS && !stress->errors; round++) {
		size_t slot = next_random(&seed) % ARRAY_SIZE(stress->slots);
		void *buffer = make_buffer(stress, &seed);

		check_and_free(stress, atomic_exchange(&stress->slots[slot], buffer), &seed);
		if (round % 700 == 0)
			REQUIRE(stress, !tdma_check(stress->a) && stats_of(stress->a).allocations);
		if (round == ROUNDS / 2 && slot % 4 == 0)
			REQUIRE(stress, !tdma_trim(stress->a));
	}
	return NULL;
}

static void count_event(void *events, const struct tdma_event *event)
{
	++*(atomic_ulong *)events;
}

static void run_stress(struct __test_metadata *_metadata, struct tdma_allocator *a, int generations)
{
	struct stress stress = { .a = a };
	atomic_ulong events = 0;
	pthread_t threads[THREADS];
	uint64_t seed = 0;

	for (int n = 0; n < (generations + 1) * THREADS; n++) {
		if (n >= THREADS)
			pthread_join(threads[n % THREADS], NULL);
		if (n < generations * THREADS)
			ASSERT_EQ(0, pthread_create(&threads[n % THREADS], NULL, work, &stress));
		/* Switch the reporter and the limit on and off while the threads allocate. */
		tdma_set_reporter(a, n % 8 == 3 ? count_event : NULL, &events);
		tdma_set_limit(a, n % 8 == 5 ? 1024 * MIB : 0);
	}
	tdma_set_reporter(a, NULL, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(stress.slots); i++)
		check_and_free(&stress, stress.slots[i], &seed);
	EXPECT_EQ(0, tdma_synchronize(a, PATIENCE_MS));
	EXPECT_EQ(0, atomic_load(&stress.errors));
	EXPECT_EQ(generations * THREADS * ROUNDS, atomic_load(&stress.allocations));
	EXPECT_LE(atomic_load(&stress.allocations), stats_of(a).allocations);
}

TEST_F(lib, contents_survive)
{
	run_stress(_metadata, self->a, GENERATIONS);
}

TEST_F(lib, contents_survive_in_debug_mode)
{
	struct tdma_allocator *a = OPEN_WITH(.flags = TDMA_OPEN_DEBUG);

	run_stress(_metadata, a, 1);
	close_empty(_metadata, a, 0);
}

TEST_HARNESS_MAIN
