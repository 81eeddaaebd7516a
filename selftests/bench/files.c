// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: files TDMAFS HUGETLBFS HUGE_TMPFS TMPFS
 *
 * Share a file for RDMA, and append to files, in a folder on each of these filesystems. It needs an
 * RDMA device, 256 MiB of hugetlb pages, and room for the appended files in the pool and in tmpfs.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "child.h"
#include "methods.h"
#include "rdma.h"
#include "table.h"

#define SHARED_SIZE	(256 * MIB)
#define SHARE_ROUNDS	15
/* These times are short, and close to each other. */
#define OPEN_ROUNDS	99
#define APPEND_SIZE	GIB
#define APPEND_ROUNDS	5
#define CHUNK		MIB
/* The other file gets one chunk for this many of the measured file's. */
#define NEIGHBOUR_SHARE	4
/* The same limit as for the allocator's costs at ten times the size. */
#define LINEAR		1.5

enum { TDMAFS, HUGETLBFS, HUGE_TMPFS, TMPFS, FILESYSTEMS };

static const char *const names[] = { "tdmafs", "hugetlbfs", "tmpfs, huge pages", "tmpfs" };
/* hugetlbfs has no write(). */
static const size_t sharers[] = { TDMAFS, HUGETLBFS, HUGE_TMPFS };
static const size_t appenders[] = { TDMAFS, HUGE_TMPFS, TMPFS };

#define CONTENDERS ARRAY_SIZE(sharers)

static char **folders;
static struct rdma rdma;

static int open_in(size_t fs, const char *name, int flags)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", folders[fs], name);
	fd = open(path, O_RDWR | O_CLOEXEC | flags, 0600);
	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

static void remove_from(size_t fs, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folders[fs], name);
	if (unlink(path))
		err(1, "cannot remove %s", path);
}

static struct ibv_mr *register_mapping(size_t fs, void *base)
{
	struct ibv_mr *region = ibv_reg_mr(rdma.pd, base, SHARED_SIZE, RDMA_ACCESS);

	if (!region)
		err(1, "cannot register a file on %s", names[fs]);
	return region;
}

/* Where the clock starts. Registration faults the pages in, so a second has only to pin them. */
enum start { CREATE, OPEN, REGISTER_AGAIN };

/* Return: the time until the file is registered, in ms. */
static double time_sharing(size_t fs, enum start from)
{
	double start = now_ns(), elapsed;
	int fd = open_in(fs, "shared", from == CREATE ? O_CREAT | O_EXCL : 0);
	struct ibv_mr *region;
	void *base;

	if (from == CREATE && ftruncate(fd, SHARED_SIZE))
		err(1, "cannot size a file on %s", names[fs]);
	base = mmap(NULL, SHARED_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (base == MAP_FAILED)
		err(1, "cannot map a file on %s", names[fs]);
	region = register_mapping(fs, base);
	if (from == REGISTER_AGAIN) {
		ibv_dereg_mr(region);
		start = now_ns();
		region = register_mapping(fs, base);
	}
	elapsed = now_ns() - start;

	ibv_dereg_mr(region);
	munmap(base, SHARED_SIZE);
	close(fd);
	return elapsed / 1e6;
}

static double create_shared(void *unused, size_t which)
{
	double ms;

	wait_for_clean_pool();
	ms = time_sharing(sharers[which], CREATE);
	remove_from(sharers[which], "shared");
	return ms;
}

static double register_again(void *unused, size_t which)
{
	return time_sharing(sharers[which], REGISTER_AGAIN);
}

/* The second process: for each filesystem's number that it reads, it writes a time. */
static void serve_opens(void)
{
	for (int fs; (fs = getchar()) != EOF; fflush(stdout)) {
		double ms = time_sharing(fs, OPEN);

		fwrite(&ms, sizeof(ms), 1, stdout);
	}
}

static double open_shared(void *context, size_t which)
{
	struct child *second = context;
	double ms;

	if (fputc((int)sharers[which], second->input) == EOF || fflush(second->input) ||
	    fread(&ms, sizeof(ms), 1, second->output) != 1)
		errx(1, "the second process has gone");
	return ms;
}

static void start_table(struct table *table, const char *corner, const size_t *filesystems)
{
	table_cells(table, corner);
	for (size_t i = 0; i < CONTENDERS; i++)
		table_cells(table, names[filesystems[i]]);
	table_end_race_heading(table);
}

static void measure_sharing(void)
{
	char *self = sibling_program("files");
	const char *argv[FILESYSTEMS + 3] = { self, [FILESYSTEMS + 1] = "second" };
	struct summary times[CONTENDERS];
	struct table table = {};
	struct child second;
	double ratio;

	start_table(&table, "256 MiB", sharers);
	interleave(create_shared, NULL, CONTENDERS, SHARE_ROUNDS, times);
	ratio = table_race(&table, "Create, map and register", times, CONTENDERS);
	target("New 256 MiB file ready for RDMA", "10 times faster than the faster", ratio <= 0.1,
	       "%.1f times", 1 / ratio);

	for (size_t i = 0; i < CONTENDERS; i++)
		time_sharing(sharers[i], CREATE);
	wait_for_clean_pool();
	memcpy(argv + 1, folders, FILESYSTEMS * sizeof(*folders));
	child_start(&second, argv, NULL);
	interleave(open_shared, &second, CONTENDERS, OPEN_ROUNDS, times);
	child_finish(&second);
	ratio = table_race(&table, "The same in a second process", times, CONTENDERS);
	target("That file in a second process", "no slower than the faster", ratio <= 1,
	       "%.2f of its time", ratio);

	interleave(register_again, NULL, CONTENDERS, SHARE_ROUNDS, times);
	table_race(&table, "Registration alone", times, CONTENDERS);
	for (size_t i = 0; i < CONTENDERS; i++)
		remove_from(sharers[i], "shared");
	table_print(&table, "Share a file and register it for RDMA: ms");
	free(self);
}

static void append_chunk(int fd, size_t *chunk, size_t number)
{
	chunk[0] = number;
	if (write(fd, chunk, CHUNK) != CHUNK)
		err(1, "cannot append chunk %zu", number);
}

/* The time includes the other file's writes, and so whatever moving the two cause each other. */
static double append_and_read(void *size, size_t which)
{
	size_t fs = appenders[which], chunks = *(size_t *)size / CHUNK;
	int fd = open_in(fs, "appended", O_CREAT | O_EXCL | O_APPEND);
	int neighbour = open_in(fs, "neighbour", O_CREAT | O_EXCL | O_APPEND);
	size_t *chunk = memset(xcalloc(1, CHUNK), 0xa5, CHUNK);
	double start, elapsed;

	wait_for_clean_pool();
	start = now_ns();
	for (size_t i = 0; i < chunks; i++) {
		append_chunk(fd, chunk, i);
		if (i % NEIGHBOUR_SHARE == 0)
			append_chunk(neighbour, chunk, i);
	}
	for (size_t i = 0; i < chunks; i++)
		if (pread(fd, chunk, CHUNK, (off_t)(i * CHUNK)) != CHUNK || chunk[0] != i)
			errx(1, "chunk %zu on %s does not read back", i, names[fs]);
	elapsed = now_ns() - start;

	free(chunk);
	close(fd);
	close(neighbour);
	remove_from(fs, "appended");
	remove_from(fs, "neighbour");
	/* Zeroing what was freed must not slow the next contender. */
	wait_for_clean_pool();
	return elapsed / 1e6 / ((double)chunks * CHUNK / GIB);
}

static void measure_appending(void)
{
	size_t whole = APPEND_SIZE, tenth = APPEND_SIZE / 10;
	struct summary small[CONTENDERS], large[CONTENDERS];
	struct table table = {};
	double ratio;

	start_table(&table, "File", appenders);
	interleave(append_and_read, &tenth, CONTENDERS, APPEND_ROUNDS, small);
	table_race(&table, "102 MiB", small, CONTENDERS);
	interleave(append_and_read, &whole, CONTENDERS, APPEND_ROUNDS, large);
	table_race(&table, "1 GiB", large, CONTENDERS);
	table_print(&table, "Append in 1 MiB writes beside another file, and read back: ms a GiB");

	ratio = large[0].median / large[CONTENDERS - 1].median;
	target("Append 1 GiB and read it back", "at most twice tmpfs's time", ratio <= 2,
	       "%.2f of its time", ratio);
	ratio = large[0].median / small[0].median;
	target("Append ten times as much", "at most 1.5 times the time a byte", ratio <= LINEAR,
	       "%.2f times", ratio);
}

int main(int argc, char **argv)
{
	bool second = argc == FILESYSTEMS + 2 && !strcmp(argv[argc - 1], "second");
	int ret;

	if (argc != FILESYSTEMS + 1 && !second)
		errx(2, "usage: files TDMAFS HUGETLBFS HUGE_TMPFS TMPFS");
	folders = argv + 1;
	pin_thread(0);
	ret = rdma_open(&rdma);
	if (ret)
		errx(1, "the first RDMA device: %s", strerror(-ret));

	if (second) {
		serve_opens();
	} else {
		measure_sharing();
		measure_appending();
		print_targets();
	}
	return 0;
}
