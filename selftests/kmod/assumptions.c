// SPDX-License-Identifier: GPL-2.0-only
/*
 * What the module relies on the kernel's memory management to do, and to leave undone. A failure
 * here on a new kernel means that the module must change. Documentation/kernels.md has the list.
 */
#include <libgen.h>
#include <limits.h>
#include <linux/kernel-page-flags.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include "kmod_test.h"

#define FLAG(name)	(1ULL << KPF_##name)
#define THP_ENABLED	"/sys/kernel/mm/transparent_hugepage/enabled"

/*
 * The step from the first granule to the last. Tests try both, because a base= pool can start in a
 * memory section that it shares with the kernel, and end in one of its own.
 */
#define FIRST_TO_LAST	(SMALL_POOL - GRANULE)

/* Allocate the granule at @offset, and fill it with @byte. */
static char *grant_filled(const struct client *client, size_t offset, int byte)
{
	if (grant_at(client, offset, GRANULE) != (int64_t)offset)
		ksft_exit_fail_msg("no granule is free at %zu\n", offset);
	return memset(client->window + offset, byte, GRANULE);
}

/* Map the granule at @offset again, @skew bytes past a huge page boundary. */
static char *map_skewed(const struct client *client, size_t offset, size_t skew)
{
	char *space = mmap(NULL, 3 * GRANULE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return mmap64(space + (-(uintptr_t)space & (GRANULE - 1)) + skew, GRANULE,
		      PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, client->fd, offset);
}

/* Free the granule. It leaves the quarantine only if the module holds the last reference to it. */
static bool frees_cleanly(const struct client *client, size_t offset)
{
	return !give_back(client, offset, GRANULE) &&
	       EVENTUALLY(!sysfs_counter("quarantined_bytes"));
}

static void expect_untouched(struct __test_metadata *_metadata, const struct client *client,
			     size_t offset, int byte)
{
	uint64_t phys = phys_at(client, offset);
	char *granule = map_skewed(client, offset, 0);

	EXPECT_TRUE(one_fault_maps_granule(granule, false));
	EXPECT_TRUE(all_bytes(granule, GRANULE, byte));
	EXPECT_EQ(phys, pagemap_phys(granule));
	munmap(granule, GRANULE);
}

TEST_F(pool, every_shape_of_mapping_gives_its_references_back)
{
	for (size_t at = 0; at < SMALL_POOL; at += FIRST_TO_LAST) {
		char *huge = grant_filled(&self->c, at, 1);
		char *small = map_skewed(&self->c, at, PAGE);
		char *split = map_skewed(&self->c, at, 0);
		char *holed = map_skewed(&self->c, at, 0);
		pid_t child;

		EXPECT_TRUE(all_bytes(small, GRANULE, 1));
		EXPECT_EQ(2, peek(split) + peek(holed));
		EXPECT_EQ(0, mprotect(split + PAGE, PAGE, PROT_READ));
		EXPECT_EQ(0, madvise(holed + PAGE, PAGE, MADV_DONTNEED));
		EXPECT_TRUE(all_bytes(split, GRANULE, 1) && all_bytes(holed, GRANULE, 1));
		EXPECT_EQ(0, mlock(huge, GRANULE));
		IN_CHILD(child)
			EXPECT_EQ(2, peek(huge) + peek(small));
		EXPECT_EQ(0, wait_for(child));

		EXPECT_TRUE(frees_cleanly(&self->c, at));
		EXPECT_FALSE(is_mapped(huge) || is_mapped(small) || is_mapped(split + PAGE) ||
			     is_mapped(holed));
	}
}

TEST_F(pool, a_reference_to_any_page_counts_for_its_granule)
{
	const size_t all = GRANULE / PAGE;
	const size_t pages[] = { 0, 1, all / 8 - 1, all / 8, all / 4 - 1, all / 4, all - 1 };

	for (size_t at = 0; at < SMALL_POOL; at += FIRST_TO_LAST) {
		for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
			int pin;

			ASSERT_EQ(at, grant_at(&self->c, at, GRANULE));
			pin = pin_page(self->c.window + at + pages[i] * PAGE);
			ASSERT_EQ(0, give_back(&self->c, at, GRANULE));
			EXPECT_EQ(-EBUSY, GRANT(&self->c, .offset = at, .length = GRANULE,
						.flags = TDMA_IOC_ALLOC_AT | TDMA_IOC_ALLOC_TRY));
			close(pin);
			ASSERT_TRUE(EVENTUALLY(!sysfs_counter("quarantined_bytes")));
		}
	}
}

TEST_F(pool, a_long_term_pin_is_taken_in_place_and_can_be_told_from_a_mapping)
{
	for (size_t at = 0; at < SMALL_POOL; at += FIRST_TO_LAST) {
		int pin = pin_long_term(grant_filled(&self->c, at, 2) + GRANULE - PAGE, PAGE);
		struct client rival;

		if (pin == -EOPNOTSUPP || pin == -ENOSYS || pin == -EPERM)
			SKIP(return, "this kernel's io_uring does not pin a file's pages");
		ASSERT_LE(0, pin);
		expect_untouched(_metadata, &self->c, at, 2);

		rival = client_open();
		*self->c.idle = 1ULL << (at / GRANULE);
		EXPECT_EQ(-EBUSY, grant_at(&rival, at, GRANULE));
		EXPECT_EQ(2, peek(self->c.window + at));
		close(pin);
		EXPECT_TRUE(EVENTUALLY(grant_at(&rival, at, GRANULE) == (int64_t)at));
		client_close(&rival);
	}
}

TEST_F(pool, mremap_tells_the_driver_before_it_moves_anything)
{
	char *first = grant_filled(&self->c, 0, 3), *second = grant_filled(&self->c, GRANULE, 3);
	char *away = self->c.window + 4 * GRANULE;
	int flags = MREMAP_MAYMOVE | MREMAP_FIXED;

	ASSERT_EQ(away, mremap(second, GRANULE, GRANULE, flags, away));
	EXPECT_FALSE(is_mapped(away));
	EXPECT_EQ(3, peek(away));

	/* Moved back, the VMA must not merge with its neighbour: a merge skips vm_ops->mremap(). */
	ASSERT_EQ(second, mremap(away, GRANULE, GRANULE, flags, second));
	EXPECT_FALSE(is_mapped(second));
	EXPECT_EQ(GRANULE, strtoul(smaps_field(first, "Size:"), NULL, 10) * KIB);

	EXPECT_EQ(MAP_FAILED, mremap(second, GRANULE, GRANULE, flags | MREMAP_DONTUNMAP, away));
	EXPECT_EQ(MAP_FAILED, mremap(second, 0, GRANULE, flags, away));
}

TEST_F(pool, a_split_unmaps_only_the_granule_that_it_cuts)
{
	char *window = self->c.window, *away = window + 12 * GRANULE;

	for (size_t i = 0; i < 10; i++)
		grant_filled(&self->c, i * GRANULE, 3);
	EXPECT_EQ(0, mprotect(window + GRANULE + PAGE, PAGE, PROT_READ));
	EXPECT_EQ(0, madvise(window + 3 * GRANULE + PAGE, PAGE, MADV_DONTFORK));
	EXPECT_EQ(0, munmap(window + 5 * GRANULE + PAGE, PAGE));
	/* A move out of the middle splits what it leaves, and must still unmap what it takes. */
	EXPECT_EQ(away, mremap(window + 7 * GRANULE, GRANULE, GRANULE,
			       MREMAP_MAYMOVE | MREMAP_FIXED, away));
	EXPECT_FALSE(is_mapped(away));
	for (size_t i = 0; i < 10; i += 2)
		EXPECT_TRUE(is_mapped(window + i * GRANULE));

	EXPECT_TRUE(all_bytes(window, 5 * GRANULE, 3) && all_bytes(away, GRANULE, 3));
	EXPECT_EQ(0, give_back(&self->c, 0, 10 * GRANULE));
	EXPECT_TRUE(EVENTUALLY(!sysfs_counter("quarantined_bytes")));
	for (size_t at = 0; at < 13 * GRANULE; at += GRANULE)
		EXPECT_FALSE(is_mapped(window + at) || is_mapped(window + at + PAGE));
}

TEST_F(pool, a_fork_leaves_the_parents_entries_and_copies_no_huge_one)
{
	char *granule = grant_filled(&self->c, 0, 4);
	bool mixed = strstr(smaps_field(granule, "VmFlags:"), " mm");
	pid_t child;

	IN_CHILD(child)
		EXPECT_EQ(!GRANULE_IS_PMD && mixed, is_mapped(granule));
	EXPECT_EQ(0, wait_for(child));
	EXPECT_TRUE(is_mapped(granule));
}

/* Reclaim, compaction and NUMA balancing find their pages on the LRU lists. */
TEST_F(pool, nothing_reclaims_moves_or_splits_a_granule)
{
	static const int advice[] = { MADV_COLD, MADV_PAGEOUT, MADV_COLLAPSE };
	unsigned long node = 1UL << self->c.info.out_node;
	int page_flags = open("/proc/kpageflags", O_RDONLY | O_CLOEXEC);

	for (size_t at = 0; at < SMALL_POOL; at += FIRST_TO_LAST) {
		char *granule = grant_filled(&self->c, at, 5);

		/* The kernel may accept or refuse each call. Only the effect is checked. */
		write_file("/sys/kernel/debug/split_huge_pages", "%d,%p,%p", getpid(), granule,
			   granule + GRANULE);
		for (size_t i = 0; i < 2 * ARRAY_SIZE(advice); i++) {
			EXPECT_EQ(5, peek(granule));
			madvise(granule, i % 2 ? PAGE : GRANULE, advice[i / 2]);
		}
		EXPECT_EQ(0, mlock(granule, GRANULE));
		EXPECT_EQ(0, munlock(granule, GRANULE));
		syscall(SYS_mbind, granule, GRANULE, MPOL_BIND, &node, 8 * sizeof(node),
			MPOL_MF_MOVE_ALL);

		EXPECT_EQ(0, table_entry(page_flags, phys_at(&self->c, at) / PAGE) &
			     (FLAG(LRU) | FLAG(ACTIVE) | FLAG(SWAPBACKED) | FLAG(UNEVICTABLE)));
		expect_untouched(_metadata, &self->c, at, 5);
		EXPECT_TRUE(frees_cleanly(&self->c, at));
	}
}

/*
 * A granule's folio->mapping points at its client's address space, but it is not in that page
 * cache.
 */
TEST_F(pool, nothing_truncates_or_writes_back_a_granule)
{
	char *granule = grant_filled(&self->c, 0, 6);
	int fd = self->c.fd;

	EXPECT_EQ(-1, ftruncate(fd, 0));
	EXPECT_EQ(-1, fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, GRANULE));
	EXPECT_EQ(-1, madvise(granule, GRANULE, MADV_REMOVE));
	close(open(path_of_fd(fd), O_RDWR | O_TRUNC));
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	posix_fadvise(fd, 0, 0, POSIX_FADV_WILLNEED);
	madvise(granule, GRANULE, MADV_WILLNEED);
	readahead(fd, 0, GRANULE);
	sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
	EXPECT_EQ(0, msync(granule, GRANULE, MS_SYNC | MS_INVALIDATE));

	EXPECT_TRUE(is_mapped(granule));
	expect_untouched(_metadata, &self->c, 0, 6);
	EXPECT_TRUE(frees_cleanly(&self->c, 0));
}

static int64_t dirty_kib(void)
{
	return number_in("/proc/meminfo", "\nDirty:");
}

/* No writeback would ever clean it, so it would throttle every writer on the machine. */
TEST_F(pool, a_written_granule_does_not_count_as_dirty_memory)
{
	int64_t before = dirty_kib();

	ASSERT_LE(0, before);
	ASSERT_EQ(0, grant(&self->c, SMALL_POOL));
	ASSERT_EQ(0, madvise(self->c.window, SMALL_POOL, MADV_POPULATE_WRITE));
	ASSERT_EQ(0, madvise(self->c.window, SMALL_POOL, MADV_DONTNEED));
	EXPECT_TRUE(EVENTUALLY(dirty_kib() - before < (int64_t)(SMALL_POOL / KIB / 2)));
}

TEST_F(pool, huge_mappings_do_not_depend_on_the_thp_setting)
{
	const char *choices;
	char setting[16];

	if (!getenv("TDMA_KO"))
		SKIP(return, "this changes a setting of the whole machine");
	choices = text_at(THP_ENABLED);
	ASSERT_EQ(1, sscanf(strchrnul(choices, '['), "[%15[a-z]", setting));
	ASSERT_EQ(0, write_file(THP_ENABLED, "never"));
	EXPECT_TRUE(!grant_at(&self->c, 0, GRANULE) &&
		    one_fault_maps_granule(self->c.window, true));
	EXPECT_EQ(0, write_file(THP_ENABLED, "%s", setting));
}

static bool has_contiguous_entry(const char *address)
{
	return !write_file("/sys/module/contiguous_bit/parameters/address", "%p", address);
}

TEST_F(pool, with_larger_pages_a_granule_s_entries_are_contiguous)
{
	const char *ko = getenv("TDMA_KO") ?: "";
	char path[PATH_MAX], *skewed;
	int driver;

	if (GRANULE_IS_PMD)
		SKIP(return, "with 4 KiB pages, a granule has one entry");
	snprintf(path, sizeof(path), "%s/contiguous_bit.ko", dirname(strdupa(ko)));
	driver = open(path, O_RDONLY | O_CLOEXEC);
	if (!*ko || driver < 0)
		SKIP(return, "the test driver contiguous_bit.ko is not beside $TDMA_KO");
	ASSERT_EQ(0, grant_at(&self->c, 0, 2 * GRANULE));
	ASSERT_EQ(0, syscall(SYS_finit_module, driver, "", 0));

	EXPECT_EQ(0, peek(self->c.window + 3 * PAGE));
	EXPECT_TRUE(has_contiguous_entry(self->c.window));
	self->c.window[2 * GRANULE - 1] = 1;
	EXPECT_TRUE(has_contiguous_entry(self->c.window + GRANULE));
	skewed = map_skewed(&self->c, 0, PAGE);
	EXPECT_TRUE(all_bytes(skewed, GRANULE, 0));
	EXPECT_FALSE(has_contiguous_entry(skewed));
	EXPECT_EQ(0, syscall(SYS_delete_module, "contiguous_bit", 0));
}

int main(int argc, char **argv)
{
	return run_pool_tests(argc, argv);
}
