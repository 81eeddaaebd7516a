/* SPDX-License-Identifier: GPL-2.0-only */
/* The operations on a client's mapping, and the checks of what can be read through it. */
#ifndef SELFTESTS_MODEL_MEMORY_H
#define SELFTESTS_MODEL_MEMORY_H

#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include "worker.h"

/* Where a granule is stamped: both ends, and pages between. */
static const size_t spots[] = { 0, 388 * KIB + 8, MIB, 1774 * KIB, GRANULE - 8 };

/* Reserved address space, with two places for each client's window, which moves between them. */
static char *window_space;

static _Thread_local sigjmp_buf *fault_exit;

static void on_fault(int signal)
{
	if (!fault_exit)
		fail("signal %d from memory that should be there", signal);
	siglongjmp(*fault_exit, 1);
}

static bool read_word(const void *address, uint64_t *word)
{
	sigjmp_buf here;

	if (sigsetjmp(here, 0)) {
		fault_exit = NULL;
		return false;
	}
	fault_exit = &here;
	atomic_signal_fence(memory_order_seq_cst);
	*word = *(const volatile uint64_t *)address;
	atomic_signal_fence(memory_order_seq_cst);
	fault_exit = NULL;
	return true;
}

static size_t pick_spot(void)
{
	return spots[pick(ARRAY_SIZE(spots))];
}

static void check_stamp(const char *start, uint64_t stamp)
{
	expect(stamp, *(const uint64_t *)(start + pick_spot()), "a granule's stamp");
}

static void stamp_fresh(int client, unsigned int granule)
{
	char *start = address_of(client, granule);

	if (!pick(64) && !all_bytes(start, GRANULE, 0))
		fail("fresh granule %u is not all zero", granule);
	holdings[granule].stamp = new_stamp();
	for (size_t i = 0; i < ARRAY_SIZE(spots); i++) {
		uint64_t *word = (uint64_t *)(start + spots[i]);

		expect(0, *word, "a word of a fresh granule");
		*word = holdings[granule].stamp;
	}
}

static char *place_of(int client, unsigned int which)
{
	return window_space + (2 * client + which) * WINDOW;
}

static void map_at(char *at, int protection, int flags, int fd)
{
	if (mmap(at, WINDOW, protection, MAP_FIXED | flags, fd, 0) != at)
		fail("cannot map a window (errno %d)", errno);
}

static void vacate(char *at)
{
	map_at(at, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static void map_window(int client, char *at)
{
	map_at(at, PROT_READ | PROT_WRITE, MAP_SHARED, clients[client].fd);
	clients[client].window = at;
}

static void reserve_window_space(void)
{
	struct sigaction action = { .sa_handler = on_fault, .sa_flags = SA_NODEFER };

	sigaction(SIGBUS, &action, NULL);
	sigaction(SIGSEGV, &action, NULL);
	window_space = mmap(NULL, 2 * WINDOW * CLIENTS + GRANULE, PROT_NONE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	window_space += -(uintptr_t)window_space % GRANULE;
}

static void map_client(int client)
{
	if (!window_space)
		reserve_window_space();
	map_window(client, place_of(client, 0));
	clients[client].idle = map_shared(clients[client].fd, PAGE, TDMA_IDLE_OFFSET);
}

static void unmap_client(int client)
{
	vacate(clients[client].window);
	munmap(clients[client].idle, PAGE);
}

/*
 * A thread that faults at random, racing the operations. It may read only zeroes or its own
 * worker's stamps.
 */
static void *read_at_random(void *unused)
{
	uint64_t state = new_stamp(), word;

	for (;; usleep(20000)) {
		for (int i = 0; i < 16; i++) {
			size_t nth = next_random(&state) % (2UL * CLIENTS * GRANULES);
			char *granule = window_space + nth * GRANULE;

			if (read_word(granule + spots[i % ARRAY_SIZE(spots)], &word) && word &&
			    !is_own_stamp(word))
				fail("read the foreign stamp %#llx", (unsigned long long)word);
		}
	}
	return NULL;
}

static void start_random_reader(void)
{
	pthread_t thread;

	expect(0, pthread_create(&thread, NULL, read_at_random, NULL), "starting a thread");
}

static void check_granule(int client, unsigned int granule)
{
	const struct holding *holding = &holdings[granule];
	uint64_t word = 0;
	bool readable = read_word(address_of(client, granule) + pick_spot(), &word);

	if (holding->owner != client)
		expect(false, readable, "whether another's granule can be read");
	else if (readable || !holding->idle)
		expect(holding->stamp, word, "a granule's stamp");
}

static void op_touch(int client)
{
	check_granule(client, pick_run(client).first);
}

static char *pick_pages(int client, size_t *length)
{
	struct run run = pick_run(client);
	size_t skip = pick(4) ? 0 : pick(GRANULE / PAGE) * PAGE;

	*length = run.count * GRANULE - skip;
	return address_of(client, run.first) + skip;
}

/* The kernel may refuse any of these, but none may change a byte or who can read it. */
static void op_advise(int client)
{
	static const int advice[] = {
		MADV_RANDOM, MADV_NORMAL, MADV_WILLNEED, MADV_DONTNEED, MADV_FREE, MADV_REMOVE,
		MADV_MERGEABLE, MADV_HUGEPAGE, MADV_NOHUGEPAGE, MADV_DODUMP, MADV_WIPEONFORK,
		MADV_COLD, MADV_PAGEOUT, MADV_POPULATE_READ, MADV_POPULATE_WRITE, MADV_COLLAPSE,
	};
	unsigned char resident[4 * GRANULE / PAGE];
	unsigned long first_node = 1;
	size_t length;
	char *start = pick_pages(client, &length);

	/* Without huge pages, a walk over many pages would take most of the run's time. */
	size_t short_length = length < 4 * PAGE ? length : 4 * PAGE;
	int chosen = advice[pick(ARRAY_SIZE(advice))];

	switch (pick(12)) {
	case 0:
		mlock(start, length);
		munlock(start, length);
		break;
	case 1:
		mincore(start, short_length, resident);
		msync(start, length, MS_SYNC | MS_INVALIDATE);
		break;
	case 2:
		syscall(SYS_mbind, start, length, MPOL_BIND, &first_node, 2, MPOL_MF_MOVE);
		break;
	default:
		if (chosen == MADV_POPULATE_READ || chosen == MADV_POPULATE_WRITE)
			length = short_length;
		madvise(start, length, chosen);
	}
}

static void op_protect(int client)
{
	size_t length;
	char *start = pick_pages(client, &length);

	expect(0, mprotect(start, length, pick(2) ? PROT_READ : PROT_NONE), "mprotect");
	expect(0, mprotect(start, length, PROT_READ | PROT_WRITE), "mprotect");
}

/* Other workers may be taking this client's idle granules meanwhile. */
static void op_move(int client)
{
	char *from = clients[client].window;
	char *to = place_of(client, from == place_of(client, 0));

	/* Most kernels cannot move a window that has been split. */
	if (mremap(from, WINDOW, WINDOW, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to) {
		clients[client].window = to;
		count_outcome(MOVED);
	} else {
		map_window(client, to);
	}
	vacate(from);
}

static void op_fork(int client)
{
	uint64_t word;
	pid_t child;

	IN_CHILD(child) {
		expect(false, read_word(clients[client].idle, &word), "a child has the bitmap");
		for (int i = 0; i < 8; i++)
			op_touch(client);
	}
	expect(0, wait_for(child), "a child's exit status");
	count_outcome(FORKED);
}

#endif /* SELFTESTS_MODEL_MEMORY_H */
