// SPDX-License-Identifier: MIT
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include <tdma/size.h>

#include "objects.h"
#include "policy.h"
#include "say.h"

#define DEFAULT_MIN_SIZE	((size_t)64 << 10)
/*
 * A forked child resets glibc's streams and threads before any handler can copy the pool's buffers,
 * and would do so in its parent's. Those structures are all smaller than this.
 */
#define GLIBC_MIN_SIZE		((size_t)64 << 10)

size_t min_size;

static _Noreturn void refuse(const char *text, int err)
{
	int shown = 0;

	while (shown < 40 && text[shown] >= ' ' && text[shown] <= '~')
		shown++;
	say("TDMA_MIN_SIZE='%.*s%s' is %s; " TDMA_SIZE_HINT, shown, text, text[shown] ? "..." : "",
	    err == -ERANGE ? "too large" : "not a size");
	_exit(EXIT_FAILURE);
}

static size_t read_min_size(void)
{
	const char *text = secure_getenv("TDMA_MIN_SIZE");
	__u64 bytes;
	int err;

	if (!text || !*text)
		return DEFAULT_MIN_SIZE;
	err = tdma_parse_size(text, &bytes);
	if (err)
		refuse(text, err);
	return bytes > SIZE_MAX ? SIZE_MAX : bytes ?: 1;
}

static void configure(void)
{
	objects_locate();
	min_size = read_min_size();
}

/* Other libraries' constructors run before this one's, and the earliest code before glibc's. */
bool policy_init(void)
{
	if (min_size)
		return true;
	if (!next_resolve())
		return false;
	if (environ)
		configure();
	return true;
}

__attribute__((constructor)) static void configure_at_the_latest(void)
{
	if (!min_size && next_resolve())
		configure();
}

/* libtdma allocates with its locks held, also when the program or a handler has called it. */
bool belongs_in_pool(size_t size, const void *caller)
{
	if (!min_size || size < min_size || in_object(OBJECT_LIBTDMA, caller))
		return false;
	return size >= GLIBC_MIN_SIZE ||
	       !(in_object(OBJECT_LIBC, caller) || in_object(OBJECT_LOADER, caller));
}
