// SPDX-License-Identifier: GPL-2.0-only
/* Each documented way in which an import or a shared buffer is refused, and shortages that pass. */
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "lib_files.h"

/* @descriptor must be refused, and stay open. This then closes it. */
#define EXPECT_NOT_IMPORTED(descriptor, err, words) do {		\
	int fd_ = (descriptor);						\
									\
	EXPECT_FAILS(tdma_import(self->a, fd_, 0), err, words);		\
	EXPECT_EQ(0, close(fd_));					\
} while (0)

static int lowest_free_fd(void)
{
	int fd = dup(STDERR_FILENO);

	close(fd);
	return fd;
}

TEST_F(lib, bad_descriptors_are_refused)
{
	int fd = new_file(MIB);

	EXPECT_FAILS(tdma_import(self->a, -1, 0), EBADF, "descriptor -1");
	EXPECT_NOT_IMPORTED(reopen(fd, O_PATH), EBADF, "descriptor");
	EXPECT_NOT_IMPORTED(reopen(fd, O_WRONLY), EACCES, "not open for reading");
	EXPECT_NOT_IMPORTED(new_file(0), EINVAL, "empty file");
	EXPECT_NOT_IMPORTED(open(MOUNT_POINT, O_RDONLY), EINVAL, "not a regular file");
	EXPECT_NOT_IMPORTED(open("/dev/zero", O_RDWR), EINVAL, "not a regular file");
	EXPECT_NOT_IMPORTED(eventfd(0, 0), EINVAL, "descriptor");
	close(fd);
}

TEST_F(lib, a_pool_imports_only_its_own_files)
{
	struct tdma_allocator *host = OPEN_WITH(.backend = TDMA_BACKEND_HOST);
	void *buffer;
	int fd;

	if (!on_device())
		SKIP(return, "the host backend imports any regular file");
	EXPECT_EQ(0, tdma_free(tdma_alloc_shared(host, MIB, &fd)));
	EXPECT_NOT_IMPORTED(fd, EINVAL, "neither on tdmafs");
	EXPECT_NOT_IMPORTED(open("/dev/tdma0", O_RDWR), EINVAL, "not a regular file");
	buffer = tdma_alloc_flags(self->a, 1, 0, TDMA_ALLOC_EXCLUSIVE);
	ASSERT_EQ(0, tdma_export(buffer, 0, &fd));
	EXPECT_NOT_IMPORTED(fd, EINVAL, "descriptor");
	EXPECT_EQ(0, tdma_free(buffer));

	/* The other way round works, but without what only a pool offers. */
	buffer = import_new(host, MIB);
	EXPECT_EQ(-EOPNOTSUPP, tdma_export(buffer, 0, &fd));
	EXPECT_EQ(0, tdma_free(buffer));
	close_empty(_metadata, host, 0);
}

TEST(a_file_larger_than_the_address_space_is_refused)
{
	struct tdma_allocator *host = OPEN_WITH(.backend = TDMA_BACKEND_HOST);
	int fd = memfd_create("sparse", MFD_CLOEXEC);

	ASSERT_EQ(0, ftruncate64(fd, 1LL << 60));
	EXPECT_FAILS(tdma_import(host, fd, 0), ENOMEM, "1 EiB");
	close(fd);
	close_empty(_metadata, host, 0);
}

static void *provide_nothing(void *context, size_t length, size_t align)
{
	return NULL;
}

static void take_back(void *context, void *base, size_t length)
{
}

TEST_F(lib, bad_arguments_are_refused)
{
	struct tdma_provider provider = { provide_nothing, take_back, NULL };
	struct tdma_allocator *provided = OPEN_WITH(.provider = &provider);
	int fd = new_file(1), unchanged = -7;

	EXPECT_FAILS(tdma_import(NULL, fd, 0), EINVAL, "NULL");
	EXPECT_FAILS(tdma_import(self->a, fd, 1), EOPNOTSUPP, "flags 0x1");
	EXPECT_FAILS(tdma_import(provided, fd, 0), EOPNOTSUPP, "provider");
	EXPECT_FAILS(tdma_alloc_shared(NULL, 1, &unchanged), EINVAL, "NULL");
	EXPECT_FAILS(tdma_alloc_shared(self->a, 1, NULL), EINVAL, "fd is NULL");
	EXPECT_FAILS(tdma_alloc_shared(self->a, 0, &unchanged), EINVAL, "empty");
	EXPECT_FAILS(tdma_alloc_shared(self->a, SIZE_MAX, &unchanged), ENOMEM, "too large");
	EXPECT_FAILS(tdma_alloc_shared(provided, 1, &unchanged), EOPNOTSUPP, "provider");
	EXPECT_EQ(-7, unchanged);
	close(fd);
	close_empty(_metadata, provided, 0);
}

TEST_F(lib, the_limit_counts_imports)
{
	struct tdma_allocator *a = OPEN_WITH(.limit = MIB, .flags = TDMA_OPEN_LIMIT_FENCED);
	int fd = new_file(MIB), shared;
	atomic_bool done = false;
	void *buffer;

	/* This leaves blocks in the thread's cache, which must not count. */
	tdma_free(tdma_alloc(a, 100, 0));
	buffer = tdma_import(a, fd, 0);
	ASSERT_NE(NULL, buffer);
	EXPECT_FAILS(tdma_alloc(a, 1, 0), EDQUOT, "over the limit");
	EXPECT_FAILS(tdma_alloc_shared(a, 1, &shared), EDQUOT, "over the limit");
	EXPECT_EQ(0, tdma_add_fence(buffer, flag_is_set, &done));
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_FAILS(tdma_import(a, fd, 0), EDQUOT, "held by fences");
	done = true;
	buffer = tdma_import(a, fd, 0);
	EXPECT_TRUE(buffer && !tdma_free(buffer));
	close(fd);
	close_empty(_metadata, a, 0);
}

TEST_F(lib, a_hooks_refusal_is_passed_on_and_leaves_nothing)
{
	struct registry registry = { .fail_with = ENOMEM };
	struct tdma_allocator *a = open_hooked(&registry, 0);
	int fd = new_file(MIB), shared, lowest = lowest_free_fd();
	void *buffer;

	EXPECT_FAILS(tdma_import(a, fd, 0), ENOMEM, "the grant hook refused 1 MiB");
	registry.fail_with = -1;
	EXPECT_FAILS(tdma_alloc_shared(a, MIB, &shared), EIO, "the grant hook refused");
	EXPECT_EQ(lowest, lowest_free_fd());

	registry.fail_with = 0;
	buffer = tdma_import(a, fd, 0);
	EXPECT_EQ(0, tdma_detach(a));
	EXPECT_FAILS(tdma_import(a, fd, 0), ENODEV, "detached");
	EXPECT_FAILS(tdma_alloc_shared(a, MIB, &shared), ENODEV, "detached");
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_TRUE(registry.grants == 1 && !registry.releases);
	close(fd);
	tdma_close(a);
}

/* As a driver does at RLIMIT_MEMLOCK. */
static int register_one_at_a_time(void *context, struct tdma_grant *grant)
{
	return ((struct registry *)context)->bytes ? -ENOMEM : register_range(context, grant);
}

TEST_F(lib, unused_registrations_make_way_for_an_import)
{
	struct registry registry = {};
	struct tdma_hooks hooks = { register_one_at_a_time, release_range, &registry };
	struct tdma_allocator *a = OPEN_WITH(.hooks = &hooks);
	atomic_bool done = false;
	void *buffer;

	EXPECT_EQ(0, tdma_free(tdma_alloc(a, 100, 0)));
	EXPECT_NE(0, registry.bytes);
	EXPECT_FAILS(tdma_alloc(NULL, 1, 0), EINVAL, "NULL");
	buffer = import_new(a, MIB);
	EXPECT_EQ(0, tdma_add_fence(buffer, flag_is_set, &done));
	EXPECT_EQ(0, tdma_free(buffer));
	done = true;
	EXPECT_EQ(0, tdma_free(import_new(a, MIB)));
	EXPECT_STREQ("the allocator is NULL", tdma_last_error());
	close_empty(_metadata, a, 0);
}

TEST_F(lib, a_shared_buffer_gets_what_its_allocator_no_longer_uses)
{
	struct registry registry = {};
	struct tdma_allocator *a = open_hooked(&registry, 0);
	uint64_t failures = pool_counter("failures");
	atomic_bool done = false;
	int fd;

	if (!on_device())
		SKIP(return, "the host backend's files take none of its memory");
	EXPECT_EQ(0, tdma_free(tdma_alloc(a, 40 * MIB, 0)));
	for (int i = 0; i < 2; i++) {
		void *buffer = tdma_alloc_shared(a, 40 * MIB, &fd);

		ASSERT_NE(NULL, buffer)
			TH_LOG("%s", tdma_last_error());
		close(fd);
		done = false;
		EXPECT_EQ(0, tdma_add_fence(buffer, flag_is_set, &done));
		EXPECT_EQ(0, tdma_free(buffer));
		done = true;
	}
	EXPECT_EQ(failures, pool_counter("failures"));
	close_empty(_metadata, a, 0);
}

TEST_F(lib, a_full_pool_and_a_fragmented_one_say_so)
{
	void *granules[SMALL_POOL / GRANULE];
	int fd;

	if (!on_device())
		SKIP(return, "the host backend's files take none of its memory");
	for (size_t i = 0; i < ARRAY_SIZE(granules); i++)
		granules[i] = tdma_alloc_flags(self->a, 1, 0, TDMA_ALLOC_EXCLUSIVE);
	EXPECT_FAILS(tdma_alloc_shared(self->a, 1, &fd), ENOMEM, "exhausted");
	for (size_t i = 0; i < ARRAY_SIZE(granules); i++)
		if ((uintptr_t)granules[i] / GRANULE % 2 && !tdma_free(granules[i]))
			granules[i] = NULL;
	EXPECT_FAILS(tdma_alloc_shared(self->a, GRANULE + 1, &fd), ENOSPC, "fragmented");
	EXPECT_EQ(0, free_all(granules, ARRAY_SIZE(granules)));
}

/* Returns the old limit. */
static struct rlimit64 lower_limit(int resource, rlim64_t soft)
{
	struct rlimit64 old;

	if (getrlimit64(resource, &old) ||
	    setrlimit64(resource, &(struct rlimit64){ soft, old.rlim_max }))
		abort();
	return old;
}

TEST_F(lib, resource_limits_give_an_errno)
{
	int fd = new_file(MIB), shared;
	pid_t child;

	IN_CHILD(child) {
		struct rlimit64 sizes, files;

		/* The first allocation opens the child's backend. */
		tdma_free(tdma_alloc(self->a, 1, 0));
		sizes = lower_limit(RLIMIT_FSIZE, 4096);
		if (!on_device())
			EXPECT_FAILS(tdma_alloc_shared(self->a, MIB, &shared), EFBIG, "1 MiB");
		files = lower_limit(RLIMIT_NOFILE, lowest_free_fd());
		EXPECT_FAILS(tdma_alloc_shared(self->a, 1, &shared), EMFILE, "cannot create");
		if (on_device())
			EXPECT_FAILS(tdma_import(self->a, fd, 0), EMFILE, "cannot import");
		/* Or gcov could not write its counts at the exit. */
		EXPECT_EQ(0, setrlimit64(RLIMIT_FSIZE, &sizes));
		EXPECT_EQ(0, setrlimit64(RLIMIT_NOFILE, &files));
	}
	EXPECT_EQ(0, wait_for(child));
	close(fd);
}

int main(int argc, char **argv)
{
	return run_with_files(argc, argv);
}
