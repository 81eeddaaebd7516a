// SPDX-License-Identifier: GPL-2.0-only
/* The extent heap against a model that keeps a state for each unit. */
#include "common_test.h"
#include "heap/check.h"
#include "heap/find.h"

#define UNITS	600
#define STEPS	4000

struct unit {
	enum tdma_extent_kind kind;
	bool starts;		/* a used extent begins here */
	bool starts_range;
	bool zero;
};

struct run {
	size_t offset, size;
	bool can_grow;
};

FIXTURE(heap) {
	struct tdma_heap heap;
	struct unit units[UNITS + 1];
	size_t unit, base;
	uint64_t seed;
};

FIXTURE_VARIANT(heap) {
	size_t unit;
	uint64_t seed;
	bool walls;
};

/* Large units reach the bins that hold many sizes, and the rule for a granule or more. */
FIXTURE_VARIANT_ADD(heap, small) { TDMA_HEAP_UNIT, 1, false };
FIXTURE_VARIANT_ADD(heap, large) { 256 * KIB, 2, false };
FIXTURE_VARIANT_ADD(heap, walled) { 256 * KIB, 3, true };

typedef FIXTURE_DATA(heap) model_t;

FIXTURE_SETUP(heap)
{
	self->unit = variant->unit;
	self->base = 7 * variant->unit;
	self->seed = variant->seed;
	for (size_t i = 0; i <= UNITS; i++)
		self->units[i].kind = i < UNITS ? TDMA_EXTENT_HOLE : TDMA_EXTENT_END;
	ASSERT_EQ(0, tdma_heap_init(&self->heap, self->base, UNITS * self->unit,
				    UNITS * self->unit));
}

FIXTURE_TEARDOWN(heap)
{
	tdma_heap_destroy(&self->heap);
}

static size_t below(model_t *self, size_t bound)
{
	return next_random(&self->seed) % bound;
}

static struct unit *unit_at(model_t *self, size_t offset)
{
	return &self->units[(offset - self->base) / self->unit];
}

static void set_kind(model_t *self, size_t offset, size_t size, enum tdma_extent_kind kind)
{
	for (size_t at = offset; at < offset + size; at += self->unit) {
		unit_at(self, at)->kind = kind;
		unit_at(self, at)->starts = kind == TDMA_EXTENT_USED && at == offset;
	}
}

/* The size of the extent that the model has at @offset. */
static size_t run_size(model_t *self, size_t offset)
{
	const struct unit *first = unit_at(self, offset), *end = first + 1;

	while (end->kind == first->kind && !end->starts && !end->starts_range)
		end++;
	return (end - first) * self->unit;
}

static bool agrees(model_t *self)
{
	size_t largest = 0;

	tdma_for_each_extent(e, &self->heap) {
		if (e->kind != unit_at(self, e->offset)->kind ||
		    e->size != run_size(self, e->offset))
			return false;
		if (e->kind == TDMA_EXTENT_HOLE && tdma_heap_next_hole(&self->heap, e->offset) != e)
			return false;
		if (e->kind != TDMA_EXTENT_FREE)
			continue;
		largest = max_size(largest, e->size);
		for (size_t at = max_size(e->zero_from, e->offset); at < tdma_extent_end(e);
		     at += self->unit)
			if (!unit_at(self, at)->zero)
				return false;
	}
	return largest == tdma_heap_largest_free(&self->heap);
}

static int by_size(const void *left, const void *right)
{
	const struct run *a = left, *b = right;

	if (a->size != b->size)
		return a->size < b->size ? -1 : 1;
	return a->offset < b->offset ? -1 : 1;
}

static bool is_hole(model_t *self, size_t offset)
{
	return offset >= self->base && unit_at(self, offset)->kind == TDMA_EXTENT_HOLE;
}

/* Lists the free runs that hold the request, smallest first. */
static size_t list_holders(model_t *self, size_t size, size_t align, struct run *runs)
{
	size_t count = 0, length;

	for (size_t at = self->base; at < self->base + UNITS * self->unit; at += length) {
		length = run_size(self, at);
		if (unit_at(self, at)->kind == TDMA_EXTENT_FREE &&
		    align_up(at, align) + size <= at + length)
			runs[count++] = (struct run){
				at, length,
				is_hole(self, at + length) || is_hole(self, at - self->unit)
			};
	}
	qsort(runs, count, sizeof(*runs), by_size);
	return count;
}

/* The rule of tdma_heap_fit(). */
static size_t choose(const struct run *runs, size_t count, size_t size)
{
	const struct run *end = runs + min_size(count, TDMA_HEAP_CANDIDATES), *best = runs;
	size_t offset = SIZE_MAX;

	for (; best < end && best->can_grow; best++)
		offset = min_size(offset, best->offset);
	if (best == end)
		return offset;
	offset = best->offset;
	for (const struct run *run = best; size >= GRANULE && best->size > size && run < end; run++)
		if (!run->can_grow && run->size <= 2 * best->size)
			offset = min_size(offset, run->offset);
	return offset;
}

static void allocate(struct __test_metadata *_metadata, model_t *self)
{
	size_t size = (1 + below(self, 1 + below(self, 30))) * self->unit;
	size_t align = below(self, 4) ? TDMA_HEAP_UNIT : self->unit << below(self, 5);
	struct tdma_extent *e = tdma_heap_fit(&self->heap, size, align);
	struct run runs[UNITS];
	size_t count = list_holders(self, size, align, runs), start;

	ASSERT_EQ(!count, !e);
	if (!e)
		return;
	if (align <= self->unit)
		ASSERT_EQ(choose(runs, count, size), e->offset);
	start = align_up(e->offset, align);
	ASSERT_LE(start + size, tdma_extent_end(e));
	e = tdma_heap_take(&self->heap, e, start, size);
	ASSERT_EQ(start, e->offset);
	set_kind(self, start, size, TDMA_EXTENT_USED);
}

static struct tdma_extent *pick(model_t *self, enum tdma_extent_kind kind)
{
	struct tdma_extent *picked = NULL;
	size_t seen = 0;

	tdma_for_each_extent(e, &self->heap)
		if (e->kind == kind && !below(self, ++seen))
			picked = e;
	return picked;
}

static void put(model_t *self, struct tdma_extent *e, bool zeroed)
{
	set_kind(self, e->offset, e->size, TDMA_EXTENT_FREE);
	for (size_t at = e->offset; at < tdma_extent_end(e); at += self->unit)
		unit_at(self, at)->zero = zeroed;
	tdma_heap_put(&self->heap, e, zeroed);
}

static void grow(model_t *self, struct tdma_extent *hole, bool starts_range)
{
	size_t units = hole->size / self->unit, skip = below(self, 2) ? 0 : below(self, units);
	size_t size = (1 + below(self, min_size(units - skip, 60))) * self->unit;
	struct tdma_extent *e = tdma_heap_adopt(&self->heap, hole, hole->offset + skip * self->unit,
						size);

	e->starts_range = starts_range;
	unit_at(self, e->offset)->starts_range = starts_range;
	put(self, e, true);
}

static void change(model_t *self, struct tdma_extent *e)
{
	size_t choice = below(self, 10), front = below(self, e->size / self->unit) * self->unit;

	if (choice == 0) {
		set_kind(self, e->offset, e->size, TDMA_EXTENT_HOLE);
		unit_at(self, e->offset)->starts_range = false;
		tdma_heap_drop(&self->heap, e);
	} else if (choice == 1 && front) {
		unit_at(self, e->offset + front)->starts = true;
		tdma_heap_split(&self->heap, e, front);
	} else if (choice == 2 && e->next->kind == TDMA_EXTENT_USED && !e->next->starts_range) {
		unit_at(self, e->next->offset)->starts = false;
		tdma_heap_join(&self->heap, e);
	} else {
		put(self, e, false);
	}
}

TEST_F(heap, follows_the_model)
{
	for (int step = 0; step < STEPS; step++) {
		size_t choice = below(self, 20);
		struct tdma_extent *e = pick(self, choice ? TDMA_EXTENT_USED : TDMA_EXTENT_HOLE);

		if (step % 100 == 0)
			tdma_descriptors_shrink(&self->heap.descriptors);
		ASSERT_EQ(0, tdma_heap_preload(&self->heap));
		if (e && !choice)
			grow(self, e, variant->walls);
		else if (e && choice < 9)
			change(self, e);
		else
			allocate(_metadata, self);
		ASSERT_EQ(NULL, tdma_heap_check(&self->heap))
			TH_LOG("step %d: %s", step, tdma_heap_check(&self->heap));
		ASSERT_TRUE(agrees(self))
			TH_LOG("step %d", step);
	}
}

TEST_F(heap, the_checker_notices_a_stray_write)
{
	struct tdma_extent *used, *spare;

	used = tdma_heap_adopt(&self->heap, self->heap.holes, self->base, 9 * self->unit);
	spare = tdma_heap_put(&self->heap, tdma_heap_split(&self->heap, used, self->unit), false);
	unsigned char *victims[] = {
		(void *)&used->offset, (void *)&used->size, &used->kind, (void *)&spare->prev,
		(void *)&spare->link, (void *)&spare->bin, (void *)&self->heap.used_bytes,
		(void *)&self->heap.filled_bins[spare->bin / 64], (void *)self->heap.filled_bins,
	};

	for (size_t i = 0; i < ARRAY_SIZE(victims); i++) {
		ASSERT_EQ(NULL, tdma_heap_check(&self->heap));
		*victims[i] ^= 1;
		EXPECT_NE(NULL, tdma_heap_check(&self->heap))
			TH_LOG("victim %zu", i);
		*victims[i] ^= 1;
	}
}

/* Many bins of many gaps, nearly all misaligned, which keep changing under the room bounds. */
TEST(an_aligned_request_fails_only_if_no_gap_has_room)
{
	struct tdma_extent *used[1500] = {}, *e;
	size_t found = 0, refused = 0;
	struct tdma_heap heap;
	uint64_t seed = 4;

	ASSERT_EQ(0, tdma_heap_init(&heap, 0, 1024 * MIB, 1024 * MIB));
	for (size_t at = 0, i = 0; i < 3000; i++, at = tdma_extent_end(e)) {
		size_t size = 40 * KIB + next_random(&seed) % 128 * TDMA_HEAP_UNIT;

		ASSERT_EQ(0, tdma_heap_preload(&heap));
		e = tdma_heap_adopt(&heap, heap.holes, at, size);
		if (i % 2)
			tdma_heap_put(&heap, e, false);
	}
	for (int step = 0; step < 20000; step++) {
		struct tdma_extent **slot = &used[next_random(&seed) % ARRAY_SIZE(used)];
		size_t size = 38 * KIB + next_random(&seed) % 160 * TDMA_HEAP_UNIT;
		size_t align = 4 * KIB << next_random(&seed) % 8;
		bool possible = false;

		if (*slot)
			tdma_heap_put(&heap, *slot, false);
		tdma_for_each_extent(gap, &heap)
			possible |= gap->kind == TDMA_EXTENT_FREE &&
				    align_up(gap->offset, align) + size <= tdma_extent_end(gap);
		ASSERT_EQ(0, tdma_heap_preload(&heap));
		e = tdma_heap_fit(&heap, size, align);
		ASSERT_EQ(possible, !!e)
			TH_LOG("step %d", step);
		*slot = e ? tdma_heap_take(&heap, e, align_up(e->offset, align), size) : NULL;
		*(e ? &found : &refused) += 1;
		if (step % 1000 == 0) {
			tdma_descriptors_shrink(&heap.descriptors);
			ASSERT_EQ(NULL, tdma_heap_check(&heap));
		}
	}
	EXPECT_LT(2000, found);
	EXPECT_LT(2000, refused);
	tdma_heap_destroy(&heap);
}

TEST_HARNESS_MAIN
