// SPDX-License-Identifier: GPL-2.0-only
/* Imports and shared buffers: what they are, the calls that take them, and forks. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "lib_files.h"
#include "pages.h"

static const size_t file_sizes[] = { 1, 4096, 300 * KIB + 1, GRANULE, 5 * MIB + 7 };

static bool is_in_address_space(void *page)
{
	unsigned char resident;

	return !mincore(page, 1, &resident);
}

TEST_F(lib, an_import_is_the_whole_file)
{
	for (size_t i = 0; i < ARRAY_SIZE(file_sizes); i++) {
		size_t size = file_sizes[i];
		int fd = new_file(size);
		char *buffer, byte = 0;

		ASSERT_EQ(1, pwrite(fd, "a", 1, size - 1));
		buffer = tdma_import(self->a, fd, 0);
		ASSERT_NE(NULL, buffer)
			TH_LOG("%s", tdma_last_error());
		EXPECT_EQ(0, (uintptr_t)buffer % GRANULE);
		EXPECT_TRUE(all_bytes(buffer, size - 1, 0) && buffer[size - 1] == 'a');
		buffer[0] = 'b';
		EXPECT_EQ(0, tdma_free(buffer));
		EXPECT_FALSE(is_in_address_space(buffer));
		EXPECT_TRUE(pread(fd, &byte, 1, 0) == 1 && byte == 'b');
		close(fd);
	}
}

TEST_F(lib, an_import_has_its_allocators_slack)
{
	const size_t page = getpagesize();
	const size_t sizes[] = { 1, page - 1, page, GRANULE - 63, GRANULE };
	struct tdma_allocator *a = OPEN_WITH(.flags = TDMA_OPEN_SLACK);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		char *buffer = import_new(a, sizes[i]), *end = buffer + sizes[i];

		EXPECT_TRUE(can_read(end, 64))
			TH_LOG("behind %zu bytes", sizes[i]);
		EXPECT_FALSE(tdma_owns(NULL, end));
		EXPECT_EQ(0, tdma_free(buffer));
		EXPECT_FALSE(is_in_address_space(end + -sizes[i] % page));
	}
	close_empty(_metadata, a, 0);
}

TEST_F(lib, the_queries_find_an_import_and_nothing_behind_it)
{
	for (size_t i = 0; i < ARRAY_SIZE(file_sizes); i++) {
		size_t size = file_sizes[i], found_size = 0;
		char *buffer = import_new(self->a, size);
		uint64_t id = tdma_buffer_id(buffer);
		void *base = NULL;

		EXPECT_EQ(size, tdma_requested_size(buffer));
		EXPECT_EQ(size, tdma_allocated_size(buffer));
		EXPECT_TRUE(id && id == tdma_buffer_id(buffer));
		EXPECT_TRUE(tdma_owns(self->a, buffer + size - 1));
		EXPECT_FALSE(tdma_owns(NULL, buffer + size));
		EXPECT_EQ(0, tdma_find_buffer(buffer + size - 1, &base, &found_size));
		EXPECT_TRUE(base == buffer && found_size == size);
		EXPECT_EQ(-EINVAL, tdma_free(buffer + 1));
		EXPECT_EQ(0, tdma_free(buffer));
		EXPECT_EQ(-EINVAL, tdma_free(buffer));
		EXPECT_FALSE(tdma_owns(NULL, buffer));
	}
}

TEST_F(lib, a_shared_buffer_is_an_anonymous_file_of_fixed_size)
{
	for (size_t i = 0; i < ARRAY_SIZE(file_sizes); i++) {
		size_t size = file_sizes[i];
		int fd = -1;
		char *buffer = tdma_alloc_shared(self->a, size, &fd), *again;

		ASSERT_NE(NULL, buffer)
			TH_LOG("%s", tdma_last_error());
		EXPECT_TRUE(all_bytes(buffer, size, 0));
		EXPECT_EQ(FD_CLOEXEC, fcntl(fd, F_GETFD));
		EXPECT_EQ(S_IFREG | 0600, stat_of(fd).st_mode);
		EXPECT_EQ(size, stat_of(fd).st_size);
		memset(buffer, 7, size);
		EXPECT_EQ(0, tdma_free(buffer));

		EXPECT_EQ(-EPERM, resize(fd, size - 1));
		EXPECT_EQ(-EPERM, resize(fd, size + 1));
		again = tdma_import(self->a, fd, 0);
		close(fd);
		ASSERT_EQ(size, tdma_requested_size(again));
		EXPECT_TRUE(all_bytes(again, size, 7));
		EXPECT_EQ(0, tdma_free(again));
	}
}

static int count_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < 256; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

TEST_F(lib, many_imports_of_one_file_come_and_go_in_any_order)
{
	int fd = new_file(100), descriptors = count_descriptors();
	uint64_t bookkeeping = stats_of(self->a).bookkeeping_bytes;
	char *buffers[101];

	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		buffers[i] = tdma_import(self->a, fd, 0);
		ASSERT_NE(NULL, buffers[i]);
		EXPECT_EQ(i, (size_t)buffers[i][0]++);
	}
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
		EXPECT_EQ(0, tdma_free(buffers[i * 37 % ARRAY_SIZE(buffers)]));
		EXPECT_EQ(0, tdma_check(self->a));
	}
	EXPECT_EQ(descriptors, count_descriptors());
	EXPECT_EQ(bookkeeping, stats_of(self->a).bookkeeping_bytes);
	close(fd);
}

TEST_F(lib, a_buffer_outlives_its_maker)
{
	int fd = new_file(3 * MIB);
	pid_t maker;
	char *buffer;

	IN_CHILD(maker) {
		memset(tdma_import(tdma_open(NULL), fd, 0), 5, 3 * MIB);
		raise(SIGKILL);
	}
	EXPECT_EQ(128 + SIGKILL, wait_for(maker));
	buffer = tdma_import(self->a, fd, 0);
	close(fd);
	ASSERT_NE(NULL, buffer);
	EXPECT_TRUE(all_bytes(buffer, 3 * MIB, 5));
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(lib, a_futex_wakes_a_process_that_has_an_import_of_its_own)
{
	int fd = new_file(2 * GRANULE);
	char *buffer = tdma_import(self->a, fd, 0);
	pid_t child;

	IN_CHILD(child) {
		char *own = tdma_import(self->a, fd, 0);

		EXPECT_EQ(0, syscall(SYS_futex, own + GRANULE + PAGE, FUTEX_WAIT, 0, NULL));
	}
	ASSERT_TRUE(EVENTUALLY(syscall(SYS_futex, buffer + GRANULE + PAGE, FUTEX_WAKE, 1) == 1));
	EXPECT_EQ(0, wait_for(child));
	EXPECT_EQ(0, tdma_free(buffer));
	close(fd);
}

TEST_F(lib, an_import_outlives_its_allocators_handle)
{
	int descriptors = count_descriptors();
	struct tdma_allocator *a = tdma_open(NULL);
	char *buffer = import_new(a, MIB);

	tdma_close(a);
	memset(buffer, 1, MIB);
	EXPECT_EQ(MIB, tdma_requested_size(buffer));
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(descriptors, count_descriptors());
}

static void note_event(void *last, const struct tdma_event *event)
{
	*(struct tdma_event *)last = *event;
}

TEST_F(lib, an_import_is_counted_and_reported)
{
	int log = memfd_create("leaks", MFD_CLOEXEC);
	struct tdma_event last = {};
	struct tdma_stats stats;
	char *buffer;

	tdma_set_reporter(self->a, note_event, &last);
	buffer = import_new(self->a, 12345);
	EXPECT_TRUE(last.ptr == buffer && last.allocated_size == 12345 && !last.freed);
	stats = stats_of(self->a);
	EXPECT_EQ(1, stats.allocations);
	EXPECT_EQ(12345, stats.bytes_in_use);
	EXPECT_EQ(12345, stats.bytes_reserved);
	EXPECT_EQ(12345, stats.largest_allocation);
	EXPECT_EQ(0, tdma_report_leaks(self->a, log));
	EXPECT_HAS(text_of(log), "12345 bytes in all, in 1 buffer");

	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_TRUE(last.ptr == buffer && last.freed);
	EXPECT_EQ(12345, stats_of(self->a).peak_bytes_in_use);
	tdma_set_reporter(self->a, NULL, NULL);
}

TEST_F(lib, a_fence_keeps_a_freed_import_mapped_and_registered)
{
	struct registry registry = {};
	struct tdma_allocator *a = open_hooked(&registry, 0);
	char *buffer = import_new(a, 3 * MIB);
	atomic_bool done = false;

	EXPECT_EQ(0, tdma_add_fence(buffer + 2 * MIB, flag_is_set, &done));
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(-EINVAL, tdma_free(buffer));
	EXPECT_EQ(0, tdma_trim(a));
	EXPECT_EQ(0, tdma_check(a));
	EXPECT_EQ(3 * MIB, stats_of(a).bytes_fenced);
	EXPECT_TRUE(is_in_address_space(buffer) && !registry.releases);

	done = true;
	EXPECT_EQ(0, tdma_synchronize(a, 0));
	EXPECT_TRUE(!is_in_address_space(buffer) && registry.releases == 1);
	close_empty(_metadata, a, 0);
}

TEST_F(lib, the_hooks_register_an_import_once_even_beside_a_reserve)
{
	for (size_t reserve = 0; reserve <= GRANULE; reserve += GRANULE) {
		struct registry registry = {};
		struct tdma_allocator *a = open_hooked(&registry, reserve);
		int before = registry.grants;
		char *buffer = import_new(a, 5 * MIB + 7);
		struct tdma_grant grant = {};

		EXPECT_EQ(before + 1, registry.grants);
		ASSERT_EQ(0, tdma_find_grant(buffer + 5 * MIB, &grant));
		EXPECT_EQ(buffer, grant.base);
		EXPECT_EQ(5 * MIB + getpagesize(), grant.length);
		EXPECT_EQ(buffer, ((struct tdma_grant *)grant.cookie)->base);
		EXPECT_EQ(0, tdma_free(buffer));
		EXPECT_EQ(1, registry.releases);
		close_empty(_metadata, a, reserve);
		EXPECT_EQ(0, registry.bad_calls);
	}
}

static int read_only_grants;

static int register_for_reading(void *registry, struct tdma_grant *grant)
{
	read_only_grants++;
	return register_range(registry, grant);
}

TEST_F(lib, a_read_only_import_needs_a_hook_of_its_own)
{
	struct registry registry = {};
	struct tdma_allocator *a = open_hooked(&registry, 0);
	int fd = new_file(MIB), reader = reopen(fd, O_RDONLY);

	EXPECT_FAILS(tdma_import(a, reader, 0), EACCES, "tdma_set_read_only_hook()");
	EXPECT_EQ(0, registry.grants);
	EXPECT_EQ(0, tdma_set_read_only_hook(a, register_for_reading));
	EXPECT_EQ(0, tdma_free(tdma_import(a, fd, 0)));
	EXPECT_TRUE(registry.grants == 1 && read_only_grants == 0);
	EXPECT_EQ(0, tdma_free(tdma_import(a, reader, 0)));
	EXPECT_TRUE(read_only_grants == 1 && registry.releases == 2 && !registry.bad_calls);

	EXPECT_EQ(0, tdma_set_read_only_hook(a, NULL));
	EXPECT_FAILS(tdma_import(a, reader, 0), EACCES, "read-only");
	EXPECT_EQ(-EINVAL, tdma_set_read_only_hook(self->a, register_for_reading));
	close(reader);
	close(fd);
	close_empty(_metadata, a, 0);
}

TEST_F(lib, a_read_only_import_sees_writes_and_makes_none)
{
	int fd = new_file(MIB), reader = reopen(fd, O_RDONLY);
	char *buffer = tdma_import(self->a, reader, 0);

	ASSERT_NE(NULL, buffer);
	ASSERT_EQ(1, pwrite(fd, "a", 1, 9));
	EXPECT_EQ('a', buffer[9]);
	EXPECT_TRUE(pread(fd, buffer, 1, 9) < 0 && errno == EFAULT);
	EXPECT_TRUE(mprotect(buffer, MIB, PROT_READ | PROT_WRITE) && errno == EACCES);
	EXPECT_EQ(0, tdma_free(buffer));
	close(reader);
	close(fd);
}

TEST_F(lib, resizing_copies_an_import_and_leaves_the_file)
{
	int fd = new_file(MIB);
	char *stays = tdma_import(self->a, fd, 0);

	memset(stays, 3, MIB);
	for (size_t size = MIB / 2; size <= 2 * MIB; size *= 2) {
		char *buffer = tdma_import(self->a, fd, 0);
		char *copy = tdma_realloc(self->a, buffer, size, 0);

		ASSERT_EQ(size, tdma_requested_size(copy));
		EXPECT_TRUE(all_bytes(copy, size < MIB ? size : MIB, 3));
		memset(copy, 4, size);
		EXPECT_TRUE(all_bytes(stays, MIB, 3));
		EXPECT_EQ(0, tdma_free(copy));
	}
	EXPECT_EQ(0, tdma_free(stays));
	close(fd);
}

TEST_F(lib, debug_mode_never_writes_to_a_file)
{
	struct tdma_allocator *a = OPEN_WITH(.flags = TDMA_OPEN_DEBUG);
	int fd = new_file(100);
	char *stays = tdma_import(a, fd, 0);

	EXPECT_EQ(0, tdma_free(tdma_import(a, fd, 0)));
	EXPECT_EQ(0, tdma_check(a));
	EXPECT_TRUE(all_bytes(stays, getpagesize(), 0));
	EXPECT_EQ(0, tdma_free(stays));
	close(fd);
	close_empty(_metadata, a, 0);
}

static void test_fork(struct __test_metadata *_metadata, uint32_t flags)
{
	struct registry registry = {};
	struct tdma_hooks hooks = { register_range, release_range, &registry };
	struct tdma_allocator *a = OPEN_WITH(.flags = flags, .hooks = &hooks);
	char *own = alloc_filled(a, MIB, 1), *named = import_new(a, 3 * MIB), *anonymous;
	pid_t child;
	int fd;

	anonymous = tdma_alloc_shared(a, 100, &fd);
	ASSERT_NE(NULL, anonymous);
	IN_CHILD(child) {
		char *again = tdma_import(a, fd, 0);
		int calls = registry.grants + registry.releases;

		memset(own, 2, MIB);
		memset(named, 2, 3 * MIB);
		anonymous[0] = 2;
		again[1] = 2;
		EXPECT_EQ(0, free_all((void *[]){ own, named, anonymous, again }, 4));
		EXPECT_EQ(0, tdma_free(tdma_alloc_shared(a, 1, &fd)));
		close_empty(_metadata, a, 0);
		EXPECT_EQ(calls, registry.grants + registry.releases);
	}
	EXPECT_EQ(0, wait_for(child));
	EXPECT_TRUE(all_bytes(own, MIB, flags & TDMA_OPEN_FORK_COPY ? 1 : 2));
	EXPECT_TRUE(all_bytes(named, 3 * MIB, 2) && all_bytes(anonymous, 2, 2));
	EXPECT_EQ(0, free_all((void *[]){ own, named, anonymous }, 3));
	close(fd);
	close_empty(_metadata, a, 0);
	EXPECT_TRUE(!registry.bytes && !registry.bad_calls);
}

TEST_F(lib, a_child_shares_imports_under_every_policy)
{
	test_fork(_metadata, 0);
	test_fork(_metadata, TDMA_OPEN_FORK_COPY);
	setenv("TDMA_HOST_SHARED", "1", 1);
	test_fork(_metadata, TDMA_OPEN_FORK_COPY);
}

/* As libibverbs does after ibv_fork_init(). */
static int keep_from_children(void *context, struct tdma_grant *grant)
{
	return madvise(grant->base, grant->length, MADV_DONTFORK) ? -errno : 0;
}

TEST_F(lib, a_hook_does_not_keep_an_import_from_a_child)
{
	struct tdma_hooks hooks = { .grant = keep_from_children };
	struct tdma_allocator *a = OPEN_WITH(.hooks = &hooks);
	char *buffer = import_new(a, MIB);
	pid_t child;

	IN_CHILD(child)
		memset(buffer, 2, MIB);
	EXPECT_EQ(0, wait_for(child));
	EXPECT_TRUE(all_bytes(buffer, MIB, 2));
	EXPECT_EQ(0, tdma_free(buffer));
	close_empty(_metadata, a, 0);
}

TEST_F(lib, an_import_has_a_physical_address_even_in_a_child)
{
	char *buffer = import_new(self->a, 3 * GRANULE + 7);
	uint64_t phys = 0;
	size_t length = 0;
	pid_t child;

	IN_CHILD(child) {
		EXPECT_EQ(on_device() ? 0 : -EOPNOTSUPP,
			  tdma_phys_addr(buffer + GRANULE + 1, &phys, &length));
		if (!on_device())
			continue;
		EXPECT_EQ(pagemap_phys(buffer + GRANULE + 1), phys);
		EXPECT_EQ(2 * GRANULE + 6, length);
		EXPECT_TRUE(is_contiguous(buffer, 3 * GRANULE));
		EXPECT_EQ(3 * GRANULE, huge_mapped_bytes(buffer));
	}
	EXPECT_EQ(0, wait_for(child));
	EXPECT_EQ(0, tdma_free(buffer));
}

TEST_F(lib, a_dma_buf_has_an_imports_bytes_and_no_more_rights)
{
	int fd, reader, dmabuf = -1;
	char *buffer, *view;

	if (!on_device())
		SKIP(return, "only a pool's buffers can be exported");
	fd = new_file(GRANULE + 1);
	reader = reopen(fd, O_RDONLY);
	buffer = tdma_import(self->a, reader, 0);
	EXPECT_EQ(-EACCES, tdma_export(buffer, 0, &dmabuf));
	ASSERT_EQ(0, tdma_export(buffer, TDMA_EXPORT_READ_ONLY, &dmabuf));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, GRANULE, PROT_WRITE, MAP_SHARED, dmabuf, 0));
	close(dmabuf);
	close(reader);

	view = tdma_import(self->a, fd, 0);
	close(fd);
	ASSERT_EQ(0, tdma_export(view, 0, &dmabuf));
	EXPECT_EQ(0, tdma_free(view));
	EXPECT_EQ(2 * GRANULE, lseek(dmabuf, 0, SEEK_END));
	view = mmap(NULL, 2 * GRANULE, PROT_READ | PROT_WRITE, MAP_SHARED, dmabuf, 0);
	ASSERT_NE(MAP_FAILED, view);
	view[GRANULE] = 9;
	EXPECT_EQ(9, buffer[GRANULE]);
	EXPECT_EQ(0, tdma_free(buffer));
	EXPECT_EQ(9, view[GRANULE]);
	munmap(view, 2 * GRANULE);
	close(dmabuf);
}

int main(int argc, char **argv)
{
	return run_with_files(argc, argv);
}
