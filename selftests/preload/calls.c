// SPDX-License-Identifier: GPL-2.0-only
/* The malloc family keeps its meaning under the preload library. */
#include <dlfcn.h>
#include <sys/param.h>

#include "preload_test.h"

#define THREADS	4
#define SLOTS	64

#define EXPECT_NO_MEMORY(call) do {	\
	errno = 0;			\
	EXPECT_EQ(NULL, call);		\
	EXPECT_EQ(ENOMEM, errno);	\
} while (0)

static void *by_calloc(size_t size)
{
	return calloc(size, 1);
}

static void *by_realloc(size_t size)
{
	return realloc(NULL, size);
}

static void *by_reallocarray(size_t size)
{
	return reallocarray(NULL, 1, size);
}

static void *by_posix_memalign(size_t size)
{
	void *ptr;

	return posix_memalign(&ptr, 256, size) ? NULL : ptr;
}

static void *by_aligned_alloc(size_t size)
{
	return aligned_alloc(512, size);
}

static void *by_memalign(size_t size)
{
	return memalign(8 * KIB, size);
}

static const struct way {
	void *(*allocate)(size_t size);
	size_t align;	/* 0 for a page */
} ways[] = {
	{ malloc, 16 }, { by_calloc, 16 }, { by_realloc, 16 }, { by_reallocarray, 16 },
	{ by_posix_memalign, 256 }, { by_aligned_alloc, 512 }, { by_memalign, 8 * KIB },
	{ valloc, 0 }, { pvalloc, 0 },
};

TEST(each_call_puts_only_large_buffers_in_the_pool)
{
	static const size_t sizes[] = { 8 * KIB, LARGE - 8 * KIB, LARGE, 3 * MIB };

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(sizes); j++) {
			char *odd = malloc(LARGE + 64), *ptr = ways[i].allocate(sizes[j]);
			size_t align = ways[i].align ?: (size_t)getpagesize();
			size_t size = roundup(sizes[j], ways[i].allocate == pvalloc ? align : 1);

			ASSERT_NE(NULL, ptr);
			EXPECT_EQ(size >= LARGE, in_pool(ptr))
				TH_LOG("way %zu, %zu bytes", i, sizes[j]);
			EXPECT_EQ(0, (uintptr_t)ptr % align);
			EXPECT_GE(malloc_usable_size(ptr), size);
			memset(ptr, 1, malloc_usable_size(ptr));
			free(ptr);
			free(odd);
		}
	}
	EXPECT_FALSE(in_pool(malloc(LARGE - 1)));
	EXPECT_GE(malloc_usable_size(pvalloc(LARGE + 1)), LARGE + getpagesize());
	EXPECT_EQ(0, malloc_usable_size(NULL));
}

TEST(each_way_to_free_does)
{
	void (*sized)(void *ptr, size_t size) = dlsym(RTLD_DEFAULT, "free_sized");
	void (*aligned_sized)(void *ptr, size_t align, size_t size) =
		dlsym(RTLD_DEFAULT, "free_aligned_sized");
	void *ptrs[] = { malloc(MIB), malloc(MIB), aligned_alloc(64, MIB), malloc(MIB) };
	void *copies[ARRAY_SIZE(ptrs)];

	memcpy(copies, ptrs, sizeof(ptrs));
	free(ptrs[0]);
	sized(ptrs[1], MIB);
	aligned_sized(ptrs[2], 64, MIB);
	EXPECT_EQ(NULL, realloc(ptrs[3], 0));	/* NOLINT(*.UnixAPI): that is the test */
	for (size_t i = 0; i < ARRAY_SIZE(copies); i++)
		EXPECT_FALSE(in_pool(copies[i]));
	free(NULL);
}

TEST(calloc_zeroes_used_memory)
{
	char *used = malloc_filled(MIB, 0xff), *zeroed;
	uintptr_t was = (uintptr_t)used;

	free(used);
	zeroed = calloc(KIB, KIB);
	EXPECT_EQ(was, (uintptr_t)zeroed);
	EXPECT_TRUE(all_bytes(zeroed, MIB, 0));
}

TEST(realloc_moves_in_and_out_with_the_contents)
{
	static const size_t sizes[] = { 100, 5000, LARGE, 5 * MIB, MIB, LARGE - 1, 3 * MIB, 10 };
	char *ptr = NULL;
	size_t old = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); old = sizes[i++]) {
		ptr = realloc(ptr, sizes[i]);
		ASSERT_NE(NULL, ptr);
		EXPECT_EQ(sizes[i] >= LARGE, in_pool(ptr));
		EXPECT_TRUE(all_bytes(ptr, old < sizes[i] ? old : sizes[i], i));
		memset(ptr, i + 1, sizes[i]);
	}
}

/* Other allocators differ in their errors, which the library only passes on. */
TEST(glibc_refuses_the_impossible)
{
	void *ptr = &ptr;

	if (strstr(getenv("LD_PRELOAD") ?: "", "malloc"))
		SKIP(return, "glibc's is not the next allocator");
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		EXPECT_NO_MEMORY(ways[i].allocate(SIZE_MAX));
		EXPECT_NO_MEMORY(ways[i].allocate(SIZE_MAX / 2 + 1));
	}
	EXPECT_NO_MEMORY(calloc(SIZE_MAX / 2 + 1 + MIB, 2));
	EXPECT_NO_MEMORY(reallocarray(NULL, SIZE_MAX / 2 + 1 + MIB, 2));
	EXPECT_EQ(EINVAL, posix_memalign(&ptr, 0, MIB));
	EXPECT_EQ(EINVAL, posix_memalign(&ptr, 2, MIB));
	EXPECT_EQ(EINVAL, posix_memalign(&ptr, 96, MIB));
	EXPECT_EQ(&ptr, ptr);
}

TEST(a_failed_realloc_keeps_the_buffer)
{
	char *ptr = malloc_filled(MIB, 7);

	ASSERT_EQ(NULL, realloc(ptr, SIZE_MAX / 2 + 1));
	EXPECT_TRUE(in_pool(ptr));
	EXPECT_TRUE(all_bytes(ptr, MIB, 7));
}

TEST(success_keeps_errno)
{
	void *ptr;

	errno = EDOM;
	ptr = realloc(malloc(MIB), 9 * MIB);
	malloc_usable_size(ptr);
	free(ptr);
	EXPECT_EQ(EDOM, errno);
}

TEST(the_bytes_behind_a_buffer_can_be_read)
{
	volatile char *ptr = aligned_alloc(GRANULE, GRANULE);

	ASSERT_TRUE(in_pool((char *)ptr));
	for (size_t i = 0; i < 64; i++)
		(void)ptr[GRANULE + i];
}

TEST(glibc_resizes_and_allocates_large_buffers)
{
	char *text = malloc_filled(MIB, 'x'), *line = malloc(LARGE);
	size_t size = LARGE;

	text[MIB - 1] = 0;
	EXPECT_TRUE(in_pool(strdup(text)));
	EXPECT_EQ(MIB - 1, getline(&line, &size, fmemopen(text, MIB - 1, "r")));
	EXPECT_TRUE(in_pool(line));
	EXPECT_EQ(0, strcmp(text, line));
}

TEST(the_program_may_use_libtdma_itself)
{
	struct tdma_allocator *a = tdma_default();

	ASSERT_NE(NULL, a);
	for (int i = 0; i < 5000; i++)
		ASSERT_NE(NULL, tdma_alloc(a, i % 50 ? 100 : LARGE, 0));
	EXPECT_TRUE(in_pool(malloc(MIB)));
	EXPECT_FALSE(tdma_owns(a, malloc(MIB)));
	EXPECT_EQ(0, tdma_check(a));
}

/* Each buffer starts with its size, and is otherwise full of that number's lowest byte. */
static size_t *_Atomic slots[SLOTS];

static void *swap_buffers(void *seed)
{
	uint64_t state = (uintptr_t)seed;

	for (int i = 0; i < 2000; i++) {
		size_t size = 16 + next_random(&state) % (3 * LARGE);
		size_t *ptr = atomic_exchange(&slots[next_random(&state) % SLOTS], NULL);
		size_t old = ptr ? *ptr : sizeof(*ptr);
		bool large = size >= LARGE;

		ptr = realloc(ptr, size);
		if (!ptr || in_pool(ptr) != large ||
		    !all_bytes(ptr + 1, (old < size ? old : size) - sizeof(*ptr), old))
			abort();
		memset(ptr, size, size);
		*ptr = size;
		free(atomic_exchange(&slots[next_random(&state) % SLOTS], ptr));
	}
	return NULL;
}

TEST(threads_resize_and_free_what_others_allocated)
{
	pthread_t threads[THREADS];

	for (uintptr_t i = 0; i < THREADS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, swap_buffers, (void *)i));
	for (int i = 0; i < THREADS; i++)
		EXPECT_EQ(0, pthread_join(threads[i], NULL));
}

TEST_HARNESS_MAIN
