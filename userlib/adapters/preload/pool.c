// SPDX-License-Identifier: MIT
/*
 * The allocator is opened by the first large request, so that most processes never touch the pool.
 *
 * A refusal costs several system calls. So it starts a pause, in which requests of that size or
 * more spill at once, unless this process has since freed more than it has allocated. The pause
 * ends after PAUSE_MS, since another process may have freed memory.
 */
#include <errno.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <time.h>

#include "pool.h"
#include "say.h"

#define PAUSE_MS 10

atomic_uintptr_t pool_lowest = UINTPTR_MAX, pool_highest;

static struct tdma_allocator *allocator;
static char open_error[384];

/* Threads race for these, which at worst makes one pause shorter or longer. */
static atomic_size_t refused_size;	/* 0 if there is no pause */
static atomic_uint refused_at_ms;
static atomic_ptrdiff_t net_freed;	/* bytes, since the refusal */

/* Any other model of TLS may call malloc(). */
static __thread struct {
	bool in_libtdma;	/* what it calls may allocate, and must not come back to it */
	bool refused;		/* libtdma's last error is about the present request */
} thread __attribute__((tls_model("initial-exec")));

static void open_allocator(void)
{
	allocator = tdma_open(&(struct tdma_options){
		.size = sizeof(struct tdma_options),
		.flags = TDMA_OPEN_FORK_COPY | TDMA_OPEN_SLACK | TDMA_OPEN_HIGH_FD,
		.name = "preload",
	});
	if (!allocator)
		snprintf(open_error, sizeof(open_error), "%s", tdma_last_error());
}

static unsigned int now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return (unsigned int)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void start_pause(size_t size)
{
	net_freed = 0;
	refused_at_ms = now_ms();
	refused_size = size;
}

static bool in_pause(void)
{
	if (refused_size && now_ms() - refused_at_ms >= PAUSE_MS)
		refused_size = 0;
	return refused_size;
}

static void widen_bounds(uintptr_t at)
{
	uintptr_t lowest = pool_lowest, highest = pool_highest;

	while (at < lowest && !atomic_compare_exchange_weak(&pool_lowest, &lowest, at))
		continue;
	while (at > highest && !atomic_compare_exchange_weak(&pool_highest, &highest, at))
		continue;
}

/* Allocates if @old is NULL. */
static void *request(void *old, size_t size, size_t align, unsigned int flags)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved = errno;
	void *ptr = NULL;

	thread.in_libtdma = true;
	pthread_once(&once, open_allocator);
	if (allocator)
		ptr = old ? tdma_realloc(allocator, old, size, align) :
			    tdma_alloc_flags(allocator, size, align, flags);
	thread.in_libtdma = false;
	thread.refused = !ptr;

	if (ptr)
		widen_bounds((uintptr_t)ptr);
	else if (allocator && errno != EINVAL)	/* which is about the alignment alone */
		start_pause(size);
	errno = saved;
	return ptr;
}

void *pool_alloc(size_t size, size_t align, unsigned int flags)
{
	bool paused = in_pause();
	void *ptr;

	if (thread.in_libtdma || (paused && size >= refused_size && net_freed <= 0))
		return NULL;
	ptr = request(NULL, size, align, flags);
	if (ptr && paused)
		net_freed -= (ptrdiff_t)size;
	return ptr;
}

/* It ignores a pause, since the buffer may shrink, or grow in place. */
void *pool_realloc(void *ptr, size_t size)
{
	return request(ptr, size, 0, 0);
}

void *pool_note_spill(void *ptr)
{
	static atomic_bool said;

	if (thread.refused && ptr && !said && !atomic_exchange(&said, true))
		say("spilling to ordinary memory: %s", allocator ? tdma_last_error() : open_error);
	thread.refused = false;
	return ptr;
}

bool pool_free(void *ptr)
{
	int saved = errno;
	bool freed;

	if (thread.in_libtdma)
		return false;
	if (in_pause())
		net_freed += (ptrdiff_t)tdma_requested_size(ptr);
	freed = !tdma_free(ptr);
	errno = saved;
	return freed;
}

size_t pool_usable_size(const void *ptr)
{
	int saved = errno;
	size_t size = may_be_in_pool(ptr) && !thread.in_libtdma ? tdma_allocated_size(ptr) : 0;

	errno = saved;
	return size;
}
