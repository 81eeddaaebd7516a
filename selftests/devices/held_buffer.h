/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Losing a buffer that a device still holds. A test calls lend_and_lose(), shows that the device
 * still reads and writes the buffer, calls expect_withheld(), has the device let go, and calls
 * expect_returned().
 */
#ifndef SELFTESTS_LOAN_H
#define SELFTESTS_LOAN_H

#include "device_test.h"

#define LOAN_SIZE (2 * GRANULE)

enum loss { FREED, KILLED };

/**
 * struct loan - A buffer of LOAN_SIZE bytes, full of the pattern, that a device holds.
 * @address: where its owner had it
 * @phys: its physical address
 * @key: for the test's own use
 * @offset: its place in the pool
 * @rival: another client of the pool
 */
struct loan {
	char *address;
	uint64_t phys;
	uint64_t key;
	uint64_t offset;
	int rival;
};

/* Hands @loan->address to the device, maybe in a child process. Returns 0 or a negative errno. */
typedef int (*lend_fn)(void *device, struct loan *loan);

/* Returns the offset granted, or a negative errno. */
static inline int64_t rival_alloc(const struct loan *loan, uint32_t flags, uint64_t offset,
				  uint64_t length)
{
	struct tdma_ioc_alloc alloc = {
		.size = sizeof(alloc), .flags = flags, .offset = offset, .length = length,
	};

	return ioctl(loan->rival, TDMA_IOC_ALLOC, &alloc) ? -errno : (int64_t)alloc.out_offset;
}

static inline int rival_free(const struct loan *loan, uint64_t offset, uint64_t length)
{
	struct tdma_ioc_free range = { .size = sizeof(range), .offset = offset, .length = length };

	return ioctl(loan->rival, TDMA_IOC_FREE, &range);
}

static inline void add_rival(struct __test_metadata *_metadata, struct loan *loan)
{
	struct tdma_ioc_phys probe = { .size = sizeof(probe) };

	loan->rival = open("/dev/tdma0", O_RDWR | O_CLOEXEC);
	probe.offset = rival_alloc(loan, 0, 0, GRANULE);
	ASSERT_EQ(0, ioctl(loan->rival, TDMA_IOC_PHYS, &probe));
	ASSERT_EQ(0, rival_free(loan, probe.offset, GRANULE));
	loan->offset = loan->phys - (probe.out_phys - probe.offset);
}

static inline int lend_new_buffer(struct loan *loan, lend_fn lend, void *device)
{
	struct tdma_allocator *a = tdma_open(NULL);

	loan->address = tdma_alloc_flags(a, LOAN_SIZE, 0, TDMA_ALLOC_EXCLUSIVE);
	if (!loan->address)
		return -errno;
	loan->phys = phys_of(fill_pattern(loan->address, LOAN_SIZE));
	return lend(device, loan);
}

/* The device must be open already, so that it outlives an owner that is killed. */
static inline struct loan *lend_and_lose(struct __test_metadata *_metadata, enum loss loss,
					 lend_fn lend, void *device)
{
	struct loan *loan = shared_memory(sizeof(*loan));
	pid_t owner;

	if (loss == FREED) {
		ASSERT_EQ(0, lend_new_buffer(loan, lend, device));
		ASSERT_EQ(0, tdma_free(loan->address));
	} else {
		IN_CHILD(owner) {
			EXPECT_EQ(0, lend_new_buffer(loan, lend, device));
			raise(SIGKILL);
		}
		ASSERT_EQ(128 + SIGKILL, wait_for(owner));
		ASSERT_TRUE(__test_passed(_metadata));
	}
	add_rival(_metadata, loan);
	return loan;
}

/* The loan counts in @counter, and the rival gets none of it, by name or by asking for all. */
static inline void expect_withheld(struct __test_metadata *_metadata, const struct loan *loan,
				   const char *counter)
{
	EXPECT_TRUE(EVENTUALLY(pool_counter(counter) == LOAN_SIZE))
		TH_LOG("%s is %llu", counter, (unsigned long long)pool_counter(counter));
	for (uint64_t at = loan->offset; at < loan->offset + LOAN_SIZE; at += GRANULE)
		EXPECT_EQ(-EBUSY, rival_alloc(loan, TDMA_IOC_ALLOC_AT, at, GRANULE));
	EXPECT_EQ(-ENOMEM, rival_alloc(loan, 0, 0, pool_counter("free_bytes") + GRANULE));
}

/* The rival gets the very same memory, with nothing of the owner's or the device's in it. */
static inline void expect_returned(struct __test_metadata *_metadata, const struct loan *loan)
{
	void *memory;

	ASSERT_TRUE(EVENTUALLY(rival_alloc(loan, TDMA_IOC_ALLOC_AT, loan->offset, LOAN_SIZE) >= 0));
	memory = mmap(NULL, LOAN_SIZE, PROT_READ, MAP_SHARED, loan->rival, loan->offset);
	ASSERT_NE(MAP_FAILED, memory);
	EXPECT_TRUE(all_bytes(memory, LOAN_SIZE, 0));
	munmap(memory, LOAN_SIZE);
}

#endif /* SELFTESTS_LOAN_H */
