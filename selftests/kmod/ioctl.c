// SPDX-License-Identifier: GPL-2.0-only
/* Each ioctl answers bad input with its documented errno, and changes nothing. */
#include "kmod_test.h"

/* A call that succeeds for a client that owns the first granule. */
struct call {
	unsigned long command;
	union {
		struct {
			uint32_t size;
			uint32_t flags;
		} head;
		struct tdma_ioc_info info;
		struct tdma_ioc_alloc alloc;
		struct tdma_ioc_free free;
		struct tdma_ioc_phys phys;
		struct tdma_ioc_export export;
		struct tdma_ioc_quota quota;
	};
};

static const struct call calls[] = {
	{ TDMA_IOC_INFO, .info = { sizeof(struct tdma_ioc_info) } },
	{ TDMA_IOC_QUOTA, .quota = { sizeof(struct tdma_ioc_quota) } },
	{ TDMA_IOC_ALLOC, .alloc = { sizeof(struct tdma_ioc_alloc), .length = GRANULE } },
	{ TDMA_IOC_PHYS, .phys = { sizeof(struct tdma_ioc_phys) } },
	{ TDMA_IOC_EXPORT, .export = { sizeof(struct tdma_ioc_export), .length = GRANULE } },
	{ TDMA_IOC_FREE, .free = { sizeof(struct tdma_ioc_free), .length = GRANULE } },
};

#define CALLS_END (calls + ARRAY_SIZE(calls))

/*
 * Make @call with a struct of @size bytes, whose last byte is @tail. Returns -EILSEQ if the kernel
 * wrote past the struct.
 */
static int call_sized(int fd, const struct call *call, uint32_t size, char tail)
{
	size_t end = size ?: sizeof(size);
	char argument[256] = {};
	int result;

	memcpy(argument, &call->head, call->head.size);
	memcpy(argument, &size, sizeof(size));
	if (tail)
		argument[size - 1] = tail;
	memset(argument + end, 0x5a, sizeof(argument) - end);
	result = pool_ioctl(fd, call->command, argument);
	return all_bytes(argument + end, sizeof(argument) - end, 0x5a) ? result : -EILSEQ;
}

TEST_F(pool, a_short_struct_or_an_unknown_tail_is_refused)
{
	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	for (const struct call *call = calls; call < CALLS_END; call++) {
		uint32_t oldest = oldest_size(call->command, call->head.size);

		EXPECT_EQ(-EINVAL, call_sized(self->c.fd, call, 0, 0));
		EXPECT_EQ(-EINVAL, call_sized(self->c.fd, call, oldest - 1, 0));
		EXPECT_EQ(-E2BIG, call_sized(self->c.fd, call, call->head.size + 1, 1));
		EXPECT_EQ(-E2BIG, call_sized(self->c.fd, call, call->head.size + 64, 1));
		EXPECT_EQ(-E2BIG, pool_ioctl(self->c.fd, call->command, &(uint32_t){ ~0U }));
	}
	EXPECT_EQ(SMALL_POOL - GRANULE, sysfs_counter("free_bytes"));
}

TEST_F(pool, a_struct_has_at_most_4096_bytes_with_any_page_size)
{
	struct tdma_ioc_info *info = shared_memory(8 * KIB);

	info->size = 4097;
	EXPECT_EQ(-E2BIG, pool_ioctl(self->c.fd, TDMA_IOC_INFO, info));
	info->size = 4096;
	EXPECT_EQ(0, pool_ioctl(self->c.fd, TDMA_IOC_INFO, info));
}

TEST_F(pool, a_longer_struct_with_a_zero_tail_is_served)
{
	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	for (const struct call *call = calls; call < CALLS_END; call++)
		EXPECT_LE(0, call_sized(self->c.fd, call, call->head.size + 64, 0));
	EXPECT_EQ(-ENOENT, give_back(&self->c, 0, GRANULE));
}

TEST_F(pool, unknown_flags_and_padding_are_refused)
{
	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	for (const struct call *call = calls; call < CALLS_END; call++) {
		for (int bit = 3; bit < 32; bit++) {
			struct call odd = *call;

			odd.head.flags = 1U << bit;
			EXPECT_EQ(-EOPNOTSUPP, pool_ioctl(self->c.fd, call->command, &odd.head));
		}
	}
	EXPECT_EQ(-EOPNOTSUPP, GRANT(&self->c, .length = GRANULE, .pad = 1));
	EXPECT_EQ(SMALL_POOL - GRANULE, sysfs_counter("free_bytes"));
}

TEST_F(pool, unknown_commands_are_refused)
{
	struct tdma_ioc_info info = { .size = sizeof(info) };

	EXPECT_EQ(-ENOTTY, pool_ioctl(self->c.fd, _IO(TDMA_IOC_TYPE, 200), &info));
	EXPECT_EQ(-ENOTTY, pool_ioctl(self->c.fd, _IO('x', TDMA_NR_INFO), &info));
	EXPECT_EQ(-ENOTTY, pool_ioctl(self->c.fd, _IOR(TDMA_IOC_TYPE, TDMA_NR_INFO, int), &info));
}

TEST_F(pool, a_struct_that_cannot_be_read_or_written_costs_no_memory)
{
	struct tdma_ioc_alloc *alloc = shared_memory(PAGE);

	for (const struct call *call = calls; call < CALLS_END; call++) {
		EXPECT_EQ(-EFAULT, pool_ioctl(self->c.fd, call->command, NULL));
		EXPECT_EQ(-EFAULT, pool_ioctl(self->c.fd, call->command, self->c.window));
	}
	*alloc = (struct tdma_ioc_alloc){ .size = sizeof(*alloc), .length = GRANULE };
	ASSERT_EQ(0, mprotect(alloc, PAGE, PROT_READ));
	EXPECT_EQ(-EFAULT, pool_ioctl(self->c.fd, TDMA_IOC_ALLOC, alloc));
	EXPECT_EQ(SMALL_POOL, sysfs_counter("free_bytes"));
}

TEST_F(pool, a_struct_may_lie_in_the_window_and_free_itself)
{
	struct tdma_ioc_free *free = (void *)self->c.window;

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	*free = (struct tdma_ioc_free){ .size = sizeof(*free), .length = GRANULE };
	ASSERT_EQ(0, madvise(free, GRANULE, MADV_DONTNEED));
	EXPECT_EQ(0, pool_ioctl(self->c.fd, TDMA_IOC_FREE, free));
	EXPECT_EQ(-1, peek(free));
}

TEST_F(pool, bad_sizes_and_alignments_are_refused)
{
	const struct client *c = &self->c;

	EXPECT_EQ(-EINVAL, grant(c, 0));
	EXPECT_EQ(-EINVAL, grant(c, GRANULE + PAGE));
	EXPECT_EQ(-EINVAL, grant(c, UINT64_MAX));
	EXPECT_EQ(-ENOMEM, grant(c, -(uint64_t)GRANULE));
	EXPECT_EQ(-ENOMEM, grant(c, (1ULL << 53) + GRANULE));	/* 2^32 + 1 granules */
	EXPECT_EQ(-EINVAL, GRANT(c, .length = GRANULE, .align = 3 * GRANULE));
	EXPECT_EQ(-EINVAL, GRANT(c, .length = GRANULE, .align = 96));
	EXPECT_EQ(-EINVAL, GRANT(c, .length = GRANULE, .align = 2 * c->info.out_max_align));
	EXPECT_EQ(-EINVAL, GRANT(c, .length = GRANULE, .align = 1ULL << 63));
	EXPECT_EQ(-EINVAL, GRANT(c, .length = GRANULE, .offset = GRANULE));
	EXPECT_EQ(SMALL_POOL, sysfs_counter("free_bytes"));
}

TEST_F(pool, bad_ranges_are_refused)
{
	const uint64_t end = self->c.info.out_length;
	const struct {
		uint64_t offset, length;
		int err;
	} ranges[] = {
		{ 0, 0, EINVAL },
		{ PAGE, GRANULE, EINVAL },
		{ 0, PAGE, EINVAL },
		{ end, GRANULE, EINVAL },
		{ 0, end + GRANULE, EINVAL },
		{ 1ULL << 53, GRANULE, EINVAL },
		{ GRANULE, -(uint64_t)GRANULE, EOVERFLOW },
		{ -(uint64_t)GRANULE, 2 * GRANULE, EOVERFLOW },
	};

	ASSERT_EQ(0, grant_at(&self->c, 0, 2 * GRANULE));
	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		EXPECT_EQ(-ranges[i].err, grant_at(&self->c, ranges[i].offset, ranges[i].length));
		EXPECT_EQ(-ranges[i].err, give_back(&self->c, ranges[i].offset, ranges[i].length));
		EXPECT_EQ(-ranges[i].err, export_at(&self->c, ranges[i].offset, ranges[i].length));
	}
	EXPECT_EQ(-EINVAL, phys_at(&self->c, end));
	EXPECT_EQ(-EINVAL, phys_at(&self->c, UINT64_MAX));
	EXPECT_EQ(SMALL_POOL - 2 * GRANULE, sysfs_counter("free_bytes"));
}

TEST_F(pool, what_the_client_does_not_own_is_left_alone)
{
	struct client other = client_open();

	ASSERT_EQ(0, grant_at(&self->c, 0, GRANULE));
	ASSERT_EQ(GRANULE, grant_at(&other, GRANULE, GRANULE));
	self->c.window[0] = 1;
	other.window[GRANULE] = 2;

	EXPECT_EQ(-ENOENT, give_back(&self->c, GRANULE, GRANULE));
	EXPECT_EQ(-ENOENT, give_back(&self->c, 0, 2 * GRANULE));
	EXPECT_EQ(-ENOENT, give_back(&self->c, 2 * GRANULE, GRANULE));
	EXPECT_EQ(-ENOENT, export_at(&self->c, 0, 2 * GRANULE));
	EXPECT_EQ(-ENOENT, export_at(&self->c, 2 * GRANULE, GRANULE));
	EXPECT_EQ(-ENOENT, phys_at(&self->c, GRANULE));
	EXPECT_EQ(1, peek(self->c.window));
	EXPECT_EQ(2, peek(other.window + GRANULE));

	EXPECT_EQ(0, give_back(&self->c, 0, GRANULE));
	EXPECT_EQ(-ENOENT, give_back(&self->c, 0, GRANULE));
	EXPECT_TRUE(EVENTUALLY(sysfs_counter("free_bytes") == SMALL_POOL - GRANULE));
}

TEST_F(pool, a_read_only_descriptor_can_only_look)
{
	struct client reader = { .fd = open("/dev/tdma0", O_RDONLY) };

	EXPECT_EQ(SMALL_POOL, info_of(reader.fd).out_free);
	EXPECT_EQ(-EBADF, grant(&reader, GRANULE));
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
