/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A buffer whose owner frees it, or is killed, while a device still holds it. A test calls
 * abandon_held_buffer(), shows that the device still reads and writes the buffer, calls
 * expect_withheld(), has the device release it, and calls expect_returned().
 */
#ifndef SELFTESTS_HELD_BUFFER_H
#define SELFTESTS_HELD_BUFFER_H

#include "client.h"
#include "device_test.h"

#define HELD_SIZE (2 * GRANULE)

/* How the owner gives the buffer up. */
enum ending { FREED, KILLED };

/**
 * struct held_buffer - HELD_SIZE bytes, filled by fill_pattern(), that a device holds.
 * @address: its address in the owner's process
 * @key: for the test's own use
 * @offset: its offset in the pool
 * @other: another client of the pool, which tries to allocate the same memory
 */
struct held_buffer {
	char *address;
	uint64_t key;
	uint64_t offset;
	struct client other;
};

/* Gives @held->address to the device, maybe in a child process. Returns 0 or a negative errno. */
typedef int (*hold_fn)(void *device, struct held_buffer *held);

/* The window's offsets are the pool's. */
static inline uint64_t pool_offset_of(const void *address)
{
	uintptr_t at = (uintptr_t)address;

	for (const char *line = text_at("/proc/self/maps"); *line; line = strchr(line, '\n') + 1) {
		char *rest;
		uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);

		if (at >= start && at < end)
			return strtoull(rest + strlen(" rw-s "), NULL, 16) + (at - start);
	}
	ksft_exit_fail_msg("%p is not mapped\n", address);
	return 0;
}

static inline int hold_new_buffer(struct held_buffer *held, hold_fn hold, void *device)
{
	struct tdma_allocator *a = tdma_open(NULL);

	held->address = tdma_alloc_flags(a, HELD_SIZE, 0, TDMA_ALLOC_EXCLUSIVE);
	if (!held->address)
		return -errno;
	held->offset = pool_offset_of(fill_pattern(held->address, HELD_SIZE));
	return hold(device, held);
}

/* The device must be open already, so that it outlives an owner that is killed. */
static inline struct held_buffer *abandon_held_buffer(struct __test_metadata *_metadata,
						      enum ending ending, hold_fn hold,
						      void *device)
{
	struct held_buffer *held = shared_memory(sizeof(*held));
	pid_t owner;

	if (ending == FREED) {
		ASSERT_EQ(0, hold_new_buffer(held, hold, device));
		ASSERT_EQ(0, tdma_free(held->address));
	} else {
		IN_CHILD(owner) {
			EXPECT_EQ(0, hold_new_buffer(held, hold, device));
			raise(SIGKILL);
		}
		ASSERT_EQ(128 + SIGKILL, wait_for(owner));
		ASSERT_TRUE(__test_passed(_metadata));
	}
	held->other = client_open();
	return held;
}

/* The sysfs file @counter counts the buffer, and the other client can allocate none of it. */
static inline void expect_withheld(struct __test_metadata *_metadata,
				   const struct held_buffer *held, const char *counter)
{
	EXPECT_TRUE(EVENTUALLY(pool_counter(counter) == HELD_SIZE))
		TH_LOG("%s is %llu", counter, (unsigned long long)pool_counter(counter));
	for (uint64_t at = held->offset; at < held->offset + HELD_SIZE; at += GRANULE)
		EXPECT_EQ(-EBUSY, grant_at(&held->other, at, GRANULE));
	EXPECT_EQ(-ENOMEM, grant(&held->other, pool_counter("free_bytes") + GRANULE));
}

/* The other client can allocate the same memory, and finds it zeroed. */
static inline void expect_returned(struct __test_metadata *_metadata,
				   const struct held_buffer *held)
{
	ASSERT_TRUE(EVENTUALLY(grant_at(&held->other, held->offset, HELD_SIZE) >= 0));
	EXPECT_TRUE(all_bytes(held->other.window + held->offset, HELD_SIZE, 0));
}

#endif /* SELFTESTS_HELD_BUFFER_H */
