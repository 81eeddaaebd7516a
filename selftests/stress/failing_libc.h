/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Wrappers that inject failures into libc's calls. The linker's --wrap sends the static library's
 * calls here; mk/test.mk takes their names from this file.
 */
#ifndef SELFTESTS_FAILING_LIBC_H
#define SELFTESTS_FAILING_LIBC_H

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>

static struct injection {
	long first;		/* which call fails, counting from 1; or 0 for none */
	bool all_after;		/* and every call after it */
	long calls;
	const char *failed;	/* the name of the first call that failed */
} injection;

/* Blocks from malloc() and its relatives that have not been freed. */
static long live_blocks;

static bool fails(const char *name, int err)
{
	if (!injection.first || ++injection.calls < injection.first ||
	    (injection.failed && !injection.all_after))
		return false;
	injection.failed = injection.failed ?: name;
	errno = err;
	return true;
}

static void *counted(void *block)
{
	live_blocks += !!block;
	return block;
}

/* Where the next mapping goes whose caller names no address. NULL leaves that to the kernel. */
static char *next_address;

static void *address_for(void *requested, size_t size)
{
	const size_t step = 2 << 20;
	char *address = next_address;

	if (requested || !address)
		return requested;
	next_address += (size + step - 1) / step * step;
	return address;
}

#define FALLIBLE(name, type, failure, err, parameters, call)	\
	type __real_##name parameters;				\
	type __wrap_##name parameters				\
	{ return fails(#name, err) ? (failure) : (call); }

/* NOLINTBEGIN(bugprone-reserved-identifier) */
FALLIBLE(malloc, void *, NULL, ENOMEM, (size_t size), counted(__real_malloc(size)))
FALLIBLE(calloc, void *, NULL, ENOMEM, (size_t n, size_t size), counted(__real_calloc(n, size)))
FALLIBLE(aligned_alloc, void *, NULL, ENOMEM, (size_t align, size_t size),
	 counted(__real_aligned_alloc(align, size)))
FALLIBLE(reallocarray, void *, NULL, ENOMEM, (void *block, size_t n, size_t size),
	 block ? __real_reallocarray(block, n, size) : counted(__real_reallocarray(NULL, n, size)))
FALLIBLE(strdup, char *, NULL, ENOMEM, (const char *text), counted(__real_strdup(text)))
FALLIBLE(open_memstream, FILE *, NULL, ENOMEM, (char **text, size_t *size),
	 counted(__real_open_memstream(text, size)))
FALLIBLE(tsearch, void *, NULL, ENOMEM, (const void *key, void **root, __compar_fn_t compare),
	 __real_tsearch(key, root, compare))
FALLIBLE(mmap, void *, MAP_FAILED, ENOMEM,
	 (void *at, size_t size, int protection, int flags, int fd, off_t offset),
	 __real_mmap(address_for(at, size), size, protection, flags, fd, offset))
FALLIBLE(mmap64, void *, MAP_FAILED, ENOMEM,
	 (void *at, size_t size, int protection, int flags, int fd, off64_t offset),
	 __real_mmap64(address_for(at, size), size, protection, flags, fd, offset))
FALLIBLE(mremap, void *, MAP_FAILED, ENOMEM,
	 (void *at, size_t was, size_t size, int flags, void *to),
	 __real_mremap(at, was, size, flags, to))
FALLIBLE(mprotect, int, -1, ENOMEM, (void *at, size_t size, int protection),
	 __real_mprotect(at, size, protection))
FALLIBLE(madvise, int, -1, EINVAL, (void *at, size_t size, int advice),
	 __real_madvise(at, size, advice))
FALLIBLE(open64, int, -1, EMFILE, (const char *path, int flags, mode_t mode),
	 __real_open64(path, flags, mode))
FALLIBLE(fopen, FILE *, NULL, EMFILE, (const char *path, const char *mode),
	 __real_fopen(path, mode))
FALLIBLE(stat64, int, -1, ENOMEM, (const char *path, struct stat64 *status),
	 __real_stat64(path, status))
FALLIBLE(fstat64, int, -1, ENOMEM, (int fd, struct stat64 *status), __real_fstat64(fd, status))
FALLIBLE(ftruncate, int, -1, EIO, (int fd, off_t size), __real_ftruncate(fd, size))
FALLIBLE(ftruncate64, int, -1, EIO, (int fd, off64_t size), __real_ftruncate64(fd, size))
FALLIBLE(fstatfs64, int, -1, ENOMEM, (int fd, struct statfs64 *status),
	 __real_fstatfs64(fd, status))
FALLIBLE(fchmod, int, -1, ENOMEM, (int fd, mode_t mode), __real_fchmod(fd, mode))
FALLIBLE(memfd_create, int, -1, EMFILE, (const char *name, unsigned int flags),
	 __real_memfd_create(name, flags))
FALLIBLE(fcntl, int, -1, EMFILE, (int fd, int command, long value),
	 __real_fcntl(fd, command, value))
FALLIBLE(ioctl, int, -1, ENOMEM, (int fd, unsigned long command, void *argument),
	 __real_ioctl(fd, command, argument))
FALLIBLE(write, ssize_t, -1, ENOSPC, (int fd, const void *bytes, size_t size),
	 __real_write(fd, bytes, size))
FALLIBLE(pthread_key_create, int, EAGAIN, 0, (pthread_key_t *key, void (*destroy)(void *)),
	 __real_pthread_key_create(key, destroy))

/* Clearing a thread's value takes no memory. */
int __real_pthread_setspecific(pthread_key_t key, const void *value);
int __wrap_pthread_setspecific(pthread_key_t key, const void *value)
{
	return value && fails("pthread_setspecific", 0) ? ENOMEM :
							  __real_pthread_setspecific(key, value);
}

int __wrap_asprintf(char **text, const char *format, ...)
{
	va_list args;
	int length;

	if (fails("asprintf", ENOMEM))
		return -1;
	va_start(args, format);
	length = vasprintf(text, format, args);
	va_end(args);
	live_blocks += length >= 0;
	return length;
}

void __real_free(void *block);
void __wrap_free(void *block)
{
	live_blocks -= !!block;
	__real_free(block);
}

/* NOLINTEND(bugprone-reserved-identifier) */

#endif /* SELFTESTS_FAILING_LIBC_H */
