/* SPDX-License-Identifier: MIT */
/*
 * libtdma: contiguous, aligned, pinnable memory for devices and ML runtimes.
 *
 * Every call may be made from any thread, and from static destructors. A call
 * that returns int returns 0 or a negative errno. One that returns a pointer
 * returns NULL and sets errno when it fails. Every call that fails also sets
 * tdma_last_error(). The library never exits the process, and prints only when
 * asked to.
 *
 * A hook, a provider's callback, a fence or a reporter must not call fork(). It
 * may start a program with posix_spawn(), vfork(), system() or popen(), which
 * run no fork handlers.
 *
 * Only tdma_alloc_wait() and tdma_synchronize() are cancellation points, and
 * only while they sleep. Callbacks run with cancellation disabled.
 *
 * A struct whose first field is its size may gain fields in later versions.
 * Zero it, and set that field to sizeof the struct. A field that is zero takes
 * its default.
 */
#ifndef TDMA_TDMA_H
#define TDMA_TDMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Calling through the GOT saves a jump, which is a tenth of a small allocation. */
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 6
#define TDMA_API __attribute__((visibility("default"), noplt))
#else
#define TDMA_API __attribute__((visibility("default")))
#endif

/* The alignment that 0 selects, and the minimum for every buffer. */
#define TDMA_DEFAULT_ALIGN 64

/**
 * DOC: Allocators
 *
 * An allocator is a heap over one backend, which is where its memory comes
 * from. The usual backend is a pool: a region that the kernel module has
 * reserved. The allocator gets memory from its backend in granules of 2 MiB,
 * and each range that it gets is called a grant. An allocator is destroyed once
 * it has been closed and its last buffer has been freed.
 */
struct tdma_allocator;

/**
 * enum tdma_backend - Where an allocator's memory comes from.
 * @TDMA_BACKEND_DEFAULT: the backend that the other options imply; failing that,
 *	the one that $TDMA_BACKEND names; failing that, TDMA_BACKEND_DEVICE
 * @TDMA_BACKEND_DEVICE: a pool of the kernel module
 * @TDMA_BACKEND_HOST: ordinary memory, which is not physically contiguous and
 *	has no physical addresses
 * @TDMA_BACKEND_PROVIDER: the caller's own memory; see struct tdma_provider
 */
enum tdma_backend {
	TDMA_BACKEND_DEFAULT,
	TDMA_BACKEND_DEVICE,
	TDMA_BACKEND_HOST,
	TDMA_BACKEND_PROVIDER,
};

/**
 * enum tdma_open_flags - How an allocator behaves.
 * @TDMA_OPEN_DEBUG: debug mode, as with TDMA_DEBUG=1. Each buffer is followed by
 *	a red zone and freed memory is poisoned, for tdma_check() to verify.
 * @TDMA_OPEN_FORK_COPY: a forked child gets a private copy of the live buffers,
 *	in ordinary memory. Without this flag the child shares each buffer until
 *	the parent frees it, and a free in the child does not affect the parent.
 *	In both cases the child's new buffers never overlap the parent's, and
 *	its allocator has no hooks and no reserve. If there is no memory for the
 *	copy, the child faults on those buffers or is killed. A child that shares
 *	keeps all of the parent's pool memory allocated, even after the parent
 *	exits, until it exits or executes a program.
 * @TDMA_OPEN_LIMIT_FENCED: the limit also counts the buffers that are freed but
 *	still have a pending fence. tdma_alloc_wait() then holds back a program
 *	that runs ahead of its device.
 * @TDMA_OPEN_SLACK: the 64 bytes behind each buffer can be read without a fault,
 *	as SIMD code needs. They may be another buffer's, so their values mean
 *	nothing, and ASan and Valgrind still report the read. Only a buffer that
 *	would end where a 2 MiB granule ends takes more memory for this. That does
 *	not count against the limit, and only a provider's reserve pays for it.
 * @TDMA_OPEN_NEAR_SCATTERED: tdma_options.near may also pick a scattered pool,
 *	whose buffers are not physically contiguous
 * @TDMA_OPEN_HIGH_FD: number the pool's descriptor 512 or above, if RLIMIT_NOFILE
 *	allows. This is for programs that do not know of it, and might replace it.
 */
enum tdma_open_flags {
	TDMA_OPEN_DEBUG = 1 << 0,
	TDMA_OPEN_FORK_COPY = 1 << 1,
	TDMA_OPEN_LIMIT_FENCED = 1 << 3,
	TDMA_OPEN_SLACK = 1 << 4,
	TDMA_OPEN_NEAR_SCATTERED = 1 << 5,
	TDMA_OPEN_HIGH_FD = 1 << 6,
};

/**
 * struct tdma_provider - A backend made of the caller's own callbacks.
 * @alloc: return @length bytes aligned to @align, or NULL. Both are multiples
 *	of 2 MiB.
 * @free: free the whole of a range that one call of @alloc returned
 * @context: passed to both callbacks
 *
 * The callbacks must not call the allocator that they serve.
 */
struct tdma_provider {
	void *(*alloc)(void *context, size_t length, size_t align);
	void (*free)(void *context, void *base, size_t length);
	void *context;
};

/**
 * struct tdma_grant - One range that an allocator got from its backend.
 * @base: its first byte
 * @length: its size in bytes
 * @cookie: whatever the grant hook stored, such as a struct ibv_mr pointer
 */
struct tdma_grant {
	void *base;
	size_t length;
	void *cookie;
};

/**
 * struct tdma_hooks - Callbacks that register each grant with a driver.
 * @grant: called before a new grant is used, and may set its cookie. It returns
 *	0, or a negative errno with which the allocation then fails. If it refuses
 *	more than the allocation needs with -ENOMEM, -ENOSPC, -EDQUOT or -EAGAIN,
 *	it is asked again for less. If no allocation needs the grant, as when
 *	free grants are merged, any refusal only stops that.
 * @release: called before a grant is returned to the backend or merged with its
 *	neighbours. Any call on the allocator or its buffers may do that, and so
 *	may the exit of a thread that has used it. fork() never does.
 * @context: passed to both callbacks
 *
 * With hooks, a buffer never spans two grants, a grant is only released whole,
 * and the kernel never reclaims one. The hooks must not call the allocator that
 * they serve. They are not called in a forked child. An import is a grant too;
 * see tdma_import() and tdma_set_read_only_hook().
 */
struct tdma_hooks {
	int (*grant)(void *context, struct tdma_grant *grant);
	void (*release)(void *context, const struct tdma_grant *grant);
	void *context;
};

/* For tdma_options.near: the NUMA node that the calling thread runs on. */
#define TDMA_NEAR_THREAD "thread"

/**
 * struct tdma_options - Options for tdma_open(), which keeps no pointer to them.
 * @size: sizeof(struct tdma_options)
 * @flags: enum tdma_open_flags
 * @backend: enum tdma_backend
 * @name: a label for statistics and reports
 * @device: the pool's path; by default $TDMA_DEVICE, or else /dev/tdma0
 * @near: instead of @device, use the pool at the least NUMA distance from the
 *	calling thread (TDMA_NEAR_THREAD) or a PCI device ("0000:3b:00.0"). It
 *	picks a scattered pool only with TDMA_OPEN_NEAR_SCATTERED.
 * @host_size: how much address space the host backend maps; by default
 *	$TDMA_HOST_SIZE, or else 16 GiB (512 MiB in a 32-bit program)
 * @limit: the most bytes that may be in use; see tdma_set_limit()
 * @reserve: allocate this many bytes now, as one grant, and serve every buffer
 *	from it. The allocator never grows, and keeps it until it is destroyed.
 * @hooks: called for each grant, including the reserve
 * @provider: the callbacks for TDMA_BACKEND_PROVIDER
 */
struct tdma_options {
	size_t size;
	uint32_t flags;
	uint32_t backend;
	const char *name;
	const char *device;
	const char *near;
	size_t host_size;
	size_t limit;
	size_t reserve;
	const struct tdma_hooks *hooks;
	const struct tdma_provider *provider;
};

/**
 * tdma_open() - Create an allocator.
 * @opts: its options, or NULL for the defaults and the environment
 *
 * It never falls back to another backend. tdma_last_error() explains a failure.
 *
 * Return: the allocator, or NULL with errno set.
 *
 * Errors:
 * * E2BIG - @opts sets a field that this version of the library does not have.
 * * EACCES - The caller may not open the pool's device; join the group tdma.
 * * EDQUOT - The reserve would exceed a quota of the user or its cgroup.
 * * EINVAL - The size or backend in @opts is invalid, @near is malformed, both
 *   @device and @near are set, or the provider is missing, lacks a callback or
 *   is set along with another backend.
 * * EINVAL - TDMA_BACKEND, TDMA_DEBUG or TDMA_HOST_SIZE has an invalid value,
 *   or the path is not a tdma device.
 * * EINVAL - The provider's memory for the reserve is misaligned, belongs to
 *   another allocator, or lies above the addresses that the library supports.
 * * EIO - The grant hook returned a positive value for the reserve.
 * * EMFILE - The process has no free file descriptor.
 * * ENODEV - @near names a PCI device that does not exist.
 * * ENOENT - The module is not loaded, or has no such pool, or none that @near
 *   may pick.
 * * ENOMEM - The backend has less free memory than the reserve, there is no
 *   address space to map the backend, or malloc() failed.
 * * ENOSPC - Enough is free for the reserve, but not in one contiguous range.
 * * EOPNOTSUPP - @opts has an unknown flag.
 * * EPERM - A container's device rules or a security module deny the device.
 * * Other - An errno from the grant hook is passed on. So is one from opening
 *   or mapping the device, reading sysfs for @near, or creating the file that
 *   TDMA_RECORD names.
 */
TDMA_API struct tdma_allocator *tdma_open(const struct tdma_options *opts);

/**
 * tdma_close() - Close a handle to an allocator. Live buffers stay valid until freed.
 * @a: the allocator, or NULL to do nothing
 */
TDMA_API void tdma_close(struct tdma_allocator *a);

/**
 * tdma_default() - Get the process-wide default allocator.
 *
 * If there is none yet, it is opened as by tdma_open() with no options.
 *
 * Return: a handle, or NULL with errno set. Close the handle with tdma_close().
 * It stays valid if the default is replaced.
 *
 * Errors:
 * * EACCES - The caller may not open the pool's device; join the group tdma.
 * * EINVAL - TDMA_BACKEND, TDMA_DEBUG or TDMA_HOST_SIZE has an invalid value,
 *   or TDMA_DEVICE is not a tdma device.
 * * EMFILE - The process has no free file descriptor.
 * * ENOENT - The module is not loaded, or has no such pool.
 * * ENOMEM - There is no address space to map the backend, or malloc() failed.
 * * EPERM - A container's device rules or a security module deny the device.
 * * Other - An errno from opening or mapping the device, or from creating the
 *   file that TDMA_RECORD names, is passed on.
 */
TDMA_API struct tdma_allocator *tdma_default(void);

/**
 * tdma_set_default() - Replace the process-wide default allocator.
 * @a: the new default, or NULL for none. The caller still closes its own handle.
 *
 * Buffers of the old default stay valid.
 */
TDMA_API void tdma_set_default(struct tdma_allocator *a);

/**
 * tdma_trim() - Return an allocator's unused memory to its backend.
 * @a: the allocator
 *
 * It first polls the fences and flushes the thread caches. Only wholly free
 * granules can be returned; with hooks or a provider, only wholly free grants.
 * A reserve is kept. It also merges the mappings that mprotect() or madvise()
 * split, where the buffers have been freed.
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EINVAL - @a is NULL.
 * * ENOMEM - malloc() failed. Some of the memory may have been returned.
 */
TDMA_API int tdma_trim(struct tdma_allocator *a);

/**
 * tdma_set_limit() - Limit the bytes that an allocator may have in use.
 * @a: the allocator
 * @limit: the limit in bytes, or 0 for none
 *
 * An allocation that would exceed the limit fails with EDQUOT. Lowering the
 * limit does not affect live buffers. A freed buffer that a fence still holds
 * counts only with TDMA_OPEN_LIMIT_FENCED.
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EINVAL - @a is NULL.
 */
TDMA_API int tdma_set_limit(struct tdma_allocator *a, size_t limit);

/**
 * tdma_name() - Get the name that an allocator was opened with.
 * @a: the allocator
 *
 * Return: a string that is valid as long as @a is; an empty one if @a is NULL.
 */
TDMA_API const char *tdma_name(const struct tdma_allocator *a);

/**
 * tdma_device() - Get the path of an allocator's pool.
 * @a: the allocator
 *
 * Return: a string that is valid as long as @a is; NULL if @a is NULL or its
 * backend is not a pool.
 */
TDMA_API const char *tdma_device(const struct tdma_allocator *a);

/**
 * tdma_has_slack() - Find out whether an allocator was opened with TDMA_OPEN_SLACK.
 * @a: the allocator
 *
 * Return: true if it was; false if it was not, or if @a is NULL.
 */
TDMA_API bool tdma_has_slack(const struct tdma_allocator *a);

/**
 * DOC: Buffers
 *
 * A buffer is live from its allocation until it is freed. One from a contiguous
 * pool is physically contiguous, and its physical address has the same alignment
 * as its pointer. In a scattered pool, both hold only within each 2 MiB granule.
 * The library stores no metadata in or between buffers, so a device cannot
 * corrupt the heap. Never access a byte beyond a buffer's allocated size, even
 * to read it, unless TDMA_OPEN_SLACK allows that: the next granule may not be
 * mapped. A core dump does not contain a pool's buffers.
 */

/**
 * enum tdma_alloc_flags - Options for one allocation.
 * @TDMA_ALLOC_ZERO: zero the buffer. That costs nothing if its memory has not
 *	been used since the backend zeroed it.
 * @TDMA_ALLOC_EXCLUSIVE: give the buffer whole 2 MiB granules that no other
 *	buffer shares, as tdma_export() requires. Unless they are part of a
 *	reserve, they return to the backend when it is freed.
 * @TDMA_ALLOC_NO_RETRY: if memory is short, fail without first polling the
 *	fences and flushing the thread caches
 */
enum tdma_alloc_flags {
	TDMA_ALLOC_ZERO = 1 << 0,
	TDMA_ALLOC_EXCLUSIVE = 1 << 1,
	TDMA_ALLOC_NO_RETRY = 1 << 2,
};

/**
 * tdma_alloc() - Allocate a buffer.
 * @a: the allocator
 * @size: the size in bytes; 0 gives a unique pointer that can be freed
 * @align: a power of two, or 0 for TDMA_DEFAULT_ALIGN
 *
 * While threads contend for an allocator's large buffers, and it has no limit
 * and under half of its pool is in use, each processor serves them from a heap
 * of its own. That heap's free space is at most its live bytes plus 8 MiB.
 *
 * tdma_last_error() explains a failure, with the sizes involved.
 *
 * Return: the buffer, or NULL with errno set.
 *
 * Errors:
 * * EDQUOT - The request would exceed the allocator's limit, or a quota of
 *   the user or its cgroup.
 * * EINVAL - @a is NULL, or the alignment is not a power of two or is larger
 *   than the backend supports.
 * * EINVAL - The provider returned memory that is misaligned, belongs to another
 *   allocator, or lies above the addresses that the library supports.
 * * EIO - The grant hook returned a positive value.
 * * ENODEV - The allocator has hooks and needs another grant, but tdma_detach()
 *   has been called.
 * * ENOMEM - The request is larger than the backend or reserve, too little of it
 *   is free, fences still hold the memory, the provider returned NULL, or
 *   malloc() failed.
 * * ENOSPC - Enough memory is free, but no contiguous range of that size and
 *   alignment is.
 * * Other - An errno from the grant hook is passed on. In a forked child the
 *   first allocation reopens the backend, which fails with ENOENT, EACCES, EPERM
 *   or EMFILE for the same reasons as tdma_open().
 */
TDMA_API void *tdma_alloc(struct tdma_allocator *a, size_t size, size_t align);

/**
 * tdma_alloc_flags() - Allocate a buffer, with flags.
 * @a: the allocator
 * @size: the size in bytes; 0 gives a unique pointer that can be freed
 * @align: a power of two, or 0 for TDMA_DEFAULT_ALIGN
 * @flags: enum tdma_alloc_flags
 *
 * Return: the buffer, or NULL with errno set.
 *
 * Errors:
 * * EOPNOTSUPP - @flags has an unknown flag.
 * * All those of tdma_alloc().
 */
TDMA_API void *tdma_alloc_flags(struct tdma_allocator *a, size_t size, size_t align,
				unsigned int flags);

/**
 * tdma_alloc_wait() - Allocate a buffer, waiting for memory if necessary.
 * @a: the allocator
 * @size: the size in bytes; 0 gives a unique pointer that can be freed
 * @align: a power of two, or 0 for TDMA_DEFAULT_ALIGN
 * @flags: enum tdma_alloc_flags
 * @timeout_ms: the longest wait in milliseconds; negative for no limit
 *
 * It retries until another process or thread frees enough memory, or a fence
 * completes. A request that can never fit fails at once.
 *
 * Return: the buffer, or NULL with errno set.
 *
 * Errors:
 * * EDQUOT - The request by itself exceeds the allocator's limit, or a quota
 *   of the user or its cgroup.
 * * EINTR - A signal handler ran during the wait.
 * * EINVAL - @a is NULL, or @align is not a power of two or is larger than the
 *   backend supports.
 * * EINVAL - The provider returned memory that is misaligned, belongs to another
 *   allocator, or lies above the addresses that the library supports.
 * * EIO - The grant hook returned a positive value.
 * * ENODEV - The allocator has hooks and needs another grant, but tdma_detach()
 *   has been called.
 * * ENOMEM - The request is larger than the backend or reserve, or malloc()
 *   failed.
 * * EOPNOTSUPP - @flags has an unknown flag.
 * * ETIMEDOUT - The timeout expired. tdma_last_error() says what was lacking.
 * * Other - An errno from the grant hook is passed on. In a forked child the
 *   first allocation reopens the backend, which fails with ENOENT, EACCES, EPERM
 *   or EMFILE for the same reasons as tdma_open().
 */
TDMA_API void *tdma_alloc_wait(struct tdma_allocator *a, size_t size, size_t align,
			       unsigned int flags, int timeout_ms);

/**
 * tdma_alloc_array() - Allocate an array, checking its size for overflow.
 * @a: the allocator
 * @count: the number of elements
 * @size: the size of one element in bytes
 * @align: a power of two, or 0 for TDMA_DEFAULT_ALIGN
 *
 * Return: the buffer, or NULL with errno set.
 *
 * Errors:
 * * EOVERFLOW - @count times @size does not fit in a size_t.
 * * All those of tdma_alloc().
 */
TDMA_API void *tdma_alloc_array(struct tdma_allocator *a, size_t count, size_t size, size_t align);

/**
 * tdma_calloc() - Allocate a zeroed array, with the default alignment.
 * @a: the allocator
 * @count: the number of elements
 * @size: the size of one element in bytes
 *
 * Return: the buffer, or NULL with errno set.
 *
 * Errors:
 * * All those of tdma_alloc_array().
 */
TDMA_API void *tdma_calloc(struct tdma_allocator *a, size_t count, size_t size);

/**
 * tdma_realloc() - Resize a buffer, in place if possible.
 * @a: the allocator to use if the buffer has to move
 * @ptr: the buffer, or NULL to allocate one
 * @size: the new size in bytes. Unlike realloc(), 0 does not free the buffer.
 * @align: a power of two, or 0 for TDMA_DEFAULT_ALIGN
 *
 * The contents are kept, up to the smaller of the two sizes. A large buffer that
 * has no fence may slide down into free memory before it, and then keeps its id.
 * An import is always copied, to a buffer that is not shared.
 *
 * Return: the resized buffer, or NULL with errno set and @ptr unchanged.
 *
 * Errors:
 * * EINVAL - @ptr is neither NULL nor the start of a live buffer.
 * * All those of tdma_alloc().
 */
TDMA_API void *tdma_realloc(struct tdma_allocator *a, void *ptr, size_t size, size_t align);

/**
 * tdma_free() - Free a buffer, from any thread, even after tdma_close().
 * @ptr: the buffer, or NULL to do nothing
 *
 * The next allocation may reuse the memory. If a device may still access it,
 * first stop the device or call tdma_add_fence().
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EINVAL - @ptr is not the start of a live buffer: it is already freed, points
 *   inside a buffer, or did not come from this library.
 */
TDMA_API int tdma_free(void *ptr);

/**
 * tdma_last_error() - Get the message for this thread's last failure.
 *
 * Every call that fails sets the message, and no call that succeeds changes it.
 * A lookup that returns 0 for a pointer that is not a buffer has failed;
 * tdma_owns() never fails.
 *
 * Return: one sentence, valid until the thread's next failure; an empty string
 * if nothing has failed.
 */
TDMA_API const char *tdma_last_error(void);

/**
 * DOC: Sharing
 *
 * Processes share a buffer through a file: one with a name, on a mount of
 * tdmafs, or an anonymous one, which travels as a descriptor. Each process
 * imports the file as a buffer of one of its allocators. Such an import is
 * pinnable in every process, and every call that takes a pointer accepts it.
 * tdma_free() unmaps it. The memory returns to the pool once the file has no
 * name, descriptor, mapping, pin or dma-buf left.
 *
 * An import's requested and allocated sizes are both the file's. It counts in
 * the allocator's statistics and against its limit, but is no part of a reserve.
 * To the hooks it is one grant, whose length is rounded up to whole pages only.
 * It has no red zone, and a forked child shares it under either policy.
 */

/**
 * tdma_import() - Map the whole of a file as a buffer.
 * @a: the allocator
 * @fd: a tdmafs or anonymous file of the allocator's pool; with the host
 *	backend, any regular file. If it was opened read-only, so is the buffer.
 *	The caller may close it at once.
 * @flags: 0
 *
 * The pointer and the physical address are aligned to 2 MiB. Each call makes a
 * new buffer, even for the same file. The buffer does not follow if the file
 * grows. A pool's file cannot shrink while it is imported; if any other file
 * does, touching the part that is gone raises SIGBUS.
 *
 * An import from a pool keeps a duplicate of @fd. Freeing the buffer closes that,
 * which drops the process's F_SETLK locks on the file.
 *
 * Return: the buffer, or NULL with errno set.
 *
 * Errors:
 * * EACCES - @fd was opened write-only.
 * * EACCES - @fd was opened read-only, and the allocator has a grant hook but
 *   none from tdma_set_read_only_hook().
 * * EBADF - @fd is not an open descriptor, or was opened with O_PATH.
 * * EDQUOT - The file would exceed the allocator's limit.
 * * EINVAL - @a is NULL, or the file is empty or is not a regular file.
 * * EINVAL - The backend is a pool, and the file is in none.
 * * EIO - The grant hook returned a positive value.
 * * EMFILE - The process has no free file descriptor for the duplicate.
 * * ENODEV - The allocator has hooks, but tdma_detach() has been called.
 * * ENOMEM - There is no address space to map the file, or malloc() failed.
 * * EOPNOTSUPP - @flags is not 0, or the backend is a provider.
 * * EXDEV - The file is in another pool than the allocator's.
 * * Other - An errno from the grant hook or from mmap(2) is passed on. In a
 *   forked child the call may reopen the backend, as tdma_alloc() does.
 */
TDMA_API void *tdma_import(struct tdma_allocator *a, int fd, unsigned int flags);

/**
 * tdma_alloc_shared() - Allocate a zeroed buffer in a new anonymous file.
 * @a: the allocator
 * @size: the size in bytes of the buffer and of the file
 * @fd: set to the file's descriptor, which is close-on-exec. The caller passes it
 *	to other processes, for tdma_import() or mmap(2), and closes it.
 *
 * The file needs no mount, has mode 0600, and cannot be resized. It takes whole
 * granules of the pool, for which the user who opened @a pays as long as it
 * exists. The host backend makes a sealed memfd instead. The buffer is an import
 * of the file, as from tdma_import().
 *
 * Return: the buffer, or NULL with errno set and @fd unchanged.
 *
 * Errors:
 * * EDQUOT - The request would exceed the allocator's limit, or a quota of
 *   the user or its cgroup.
 * * EFBIG - The backend is the host's, and @size exceeds RLIMIT_FSIZE.
 * * EINVAL - @a or @fd is NULL, or @size is 0.
 * * EIO - The grant hook returned a positive value.
 * * EMFILE - The process lacks a free file descriptor; a pool's file needs two.
 * * ENFILE - The system has reached its limit on open files.
 * * ENODEV - The allocator has hooks, but tdma_detach() has been called.
 * * ENOMEM - The request is larger than the backend, too little of it is free,
 *   there is no address space to map the file, or malloc() failed.
 * * ENOSPC - Enough memory is free, but no contiguous range of that size is.
 * * EOPNOTSUPP - The backend is a provider, or the module is too old to have
 *   files.
 * * Other - An errno from the grant hook is passed on. In a forked child the
 *   call may reopen the backend, as tdma_alloc() does.
 */
TDMA_API void *tdma_alloc_shared(struct tdma_allocator *a, size_t size, int *fd);

/**
 * tdma_set_read_only_hook() - Set the hook that registers read-only imports.
 * @a: an allocator that has a grant hook
 * @grant: called in place of that hook for a read-only import, with the same
 *	context; or NULL to refuse such imports again
 *
 * A grant hook registers memory for writing, which a driver refuses for a
 * read-only mapping. @grant registers it for reading only, as ibv_reg_mr() does
 * without IBV_ACCESS_LOCAL_WRITE. The allocator's release hook undoes both.
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EINVAL - @a is NULL, or has no grant hook.
 */
TDMA_API int tdma_set_read_only_hook(struct tdma_allocator *a,
				     int (*grant)(void *context, struct tdma_grant *grant));

/**
 * DOC: Looking up a pointer
 *
 * These calls find the allocator from the pointer. Any pointer is safe to pass,
 * even one that was freed or did not come from this library.
 */

/**
 * tdma_requested_size() - Get the size that was requested for a buffer.
 * @ptr: the buffer
 *
 * Return: the size in bytes, or 0 if @ptr is not the start of a live buffer.
 */
TDMA_API size_t tdma_requested_size(const void *ptr);

/**
 * tdma_allocated_size() - Get a buffer's usable size, after rounding up.
 * @ptr: the buffer
 *
 * In debug mode this equals the requested size, as the rest is red zone.
 *
 * Return: the size in bytes, or 0 if @ptr is not the start of a live buffer.
 */
TDMA_API size_t tdma_allocated_size(const void *ptr);

/**
 * tdma_buffer_id() - Get a buffer's id, which is never reused within the process.
 * @ptr: the buffer
 *
 * Return: the id, or 0 if @ptr is not the start of a live buffer or malloc()
 * failed.
 */
TDMA_API uint64_t tdma_buffer_id(const void *ptr);

/**
 * tdma_owns() - Test whether an address is inside a live buffer.
 * @a: the allocator that the buffer must belong to, or NULL for any
 * @ptr: any address
 *
 * Return: true if it is, and false if not.
 */
TDMA_API bool tdma_owns(const struct tdma_allocator *a, const void *ptr);

/**
 * tdma_find_buffer() - Find the buffer that contains an address.
 * @ptr: any address inside a buffer
 * @base: set to the buffer's start; may be NULL
 * @size: set to its requested size; may be NULL
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EINVAL - @ptr is not inside a live buffer.
 */
TDMA_API int tdma_find_buffer(const void *ptr, void **base, size_t *size);

/**
 * DOC: Devices
 *
 * A device can reach a buffer in three ways: by its physical address, through a
 * driver that pins or registers it, or as a dma-buf.
 */

/**
 * tdma_phys_addr() - Get the physical address of a byte in a buffer.
 * @ptr: any address inside a buffer
 * @phys: set to its physical address
 * @len: set to the number of bytes from @ptr to the end of the buffer's
 *	requested size; may be NULL
 *
 * A device behind a translating IOMMU cannot use a physical address.
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EINVAL - @ptr is not inside a live buffer, or @phys is NULL.
 * * EOPNOTSUPP - The backend is not a pool, the pool is scattered, or the buffer
 *   was inherited across a fork and is not an import.
 * * EPERM - The caller lacks CAP_SYS_RAWIO, and the pool's unprivileged_phys
 *   file in sysfs is 0.
 */
TDMA_API int tdma_phys_addr(const void *ptr, uint64_t *phys, size_t *len);

/**
 * tdma_find_grant() - Find the grant, and so the registration, that contains an address.
 * @ptr: any address inside a buffer
 * @grant: set to the grant, with the cookie that the grant hook stored
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EINVAL - @ptr is not inside a live buffer, or @grant is NULL.
 * * EOPNOTSUPP - The buffer's allocator has neither hooks nor a reserve.
 */
TDMA_API int tdma_find_grant(const void *ptr, struct tdma_grant *grant);

/**
 * enum tdma_export_flags - What the importer of a dma-buf may do.
 * @TDMA_EXPORT_READ_ONLY: it may not be mapped for writing, by a process or for
 *	a device
 */
enum tdma_export_flags {
	TDMA_EXPORT_READ_ONLY = 1 << 0,
};

/**
 * tdma_export() - Export a buffer as a dma-buf.
 * @ptr: a buffer allocated with TDMA_ALLOC_EXCLUSIVE, or an import
 * @flags: enum tdma_export_flags
 * @fd: set to the dma-buf's descriptor, which is close-on-exec. The caller
 *	closes it.
 *
 * The dma-buf may outlive the buffer. Its memory counts against the user's
 * quota until both are gone.
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EACCES - @ptr is a read-only import, and @flags lacks TDMA_EXPORT_READ_ONLY.
 * * EINVAL - @ptr is not the start of a live exclusive buffer or import, or @fd
 *   is NULL.
 * * EMFILE - The process has no free file descriptor.
 * * ENFILE - The system has reached its limit on open files.
 * * ENOMEM - The kernel could not allocate the dma-buf.
 * * EOPNOTSUPP - @flags has an unknown flag, the backend is not a pool, or the
 *   buffer is part of a reserve, or was inherited across a fork and is not an
 *   import.
 */
TDMA_API int tdma_export(const void *ptr, unsigned int flags, int *fd);

/**
 * enum tdma_pool_flags - What a pool is like.
 * @TDMA_POOL_SCATTERED: it is made of any 2 MiB pages, grows on demand, and has
 *	no physical addresses
 */
enum tdma_pool_flags {
	TDMA_POOL_SCATTERED = 1 << 0,
};

/**
 * struct tdma_pool_info - One pool of the kernel module.
 * @size: sizeof(struct tdma_pool_info)
 * @device: its path, for tdma_options.device
 * @total_bytes: the memory that it holds now
 * @free_bytes: how much of that is free
 * @node: its NUMA node
 * @max_bytes: the most that it can ever hold
 * @flags: enum tdma_pool_flags
 */
struct tdma_pool_info {
	size_t size;
	char device[32];
	uint64_t total_bytes;
	uint64_t free_bytes;
	int64_t node;
	uint64_t max_bytes;
	uint64_t flags;
};

/**
 * tdma_get_pool() - Describe one of the module's pools.
 * @index: its place among the pools that exist, in the order of their numbers.
 *	To list them, count up from 0 until ENOENT.
 * @info: filled in, up to the size that the caller has set in it
 *
 * It reads sysfs, and needs no permission to open the pool. A destroyed pool
 * leaves a gap in the numbers, so take the path from @info, not from @index.
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EINVAL - @info is NULL, or its size is not set or is over 4096.
 * * EMFILE - The process has no free file descriptor.
 * * ENODATA - One of the pool's files in sysfs does not hold a number.
 * * ENOENT - There is no such pool, the module is not loaded, or sysfs is not
 *   mounted.
 * * Other - Any other errno from opening those files is passed on.
 */
TDMA_API int tdma_get_pool(unsigned int index, struct tdma_pool_info *info);

/**
 * DOC: Fences
 *
 * A fence represents a device's pending work on a buffer. Once a fence is added
 * the buffer can be freed at any time: its memory is not reused until all of its
 * fences have completed. The library has no thread of its own. It polls some
 * fences when it needs memory, and all of them before an allocation fails, now
 * and then when one is added, and in tdma_trim(), tdma_synchronize() and
 * tdma_close(). After that, tdma_free() polls now and then, and always for the
 * last live buffer. A fence that never completes holds up no other, except the
 * later ones of its own stream.
 */

/**
 * tdma_add_fence() - Delay a buffer's reuse until a callback reports completion.
 * @ptr: any address inside the buffer; the fence covers the whole buffer
 * @done: returns, without blocking, whether the device has finished. It may be
 *	called from any thread, but never concurrently. After it returns true
 *	it is not called again, so that call may free @context.
 * @context: passed to @done
 *
 * @done may call the library, but must not fork. A call that it makes does not
 * wait for a poll that is running, and so may miss a completed fence.
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EINVAL - @ptr is not inside a live buffer, or @done is NULL.
 * * ENODEV - tdma_detach() has been called on the buffer's allocator.
 * * ENOMEM - malloc() failed.
 */
TDMA_API int tdma_add_fence(const void *ptr, bool (*done)(void *context), void *context);

/**
 * tdma_add_stream_fence() - Add a fence that completes after its stream's earlier ones.
 * @ptr: any address inside the buffer; the fence covers the whole buffer
 * @stream: any number. Fences with the same @stream and the same @done belong
 *	to one stream, so numbers need only be unique for each callback.
 * @done: as for tdma_add_fence()
 * @context: passed to @done
 *
 * A stream, such as a device's work queue, completes its fences in the order in
 * which they were added. Only its oldest is polled, so polling costs the same
 * however many are pending. Each allocator keeps that order for its own buffers.
 *
 * A stream is neither created nor destroyed: nothing is kept for one that has no
 * pending fence. A wrong order or a reused number can delay a buffer's reuse but
 * never hasten it, because each fence's own @done must still return true.
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * All those of tdma_add_fence().
 */
TDMA_API int tdma_add_stream_fence(const void *ptr, uint64_t stream, bool (*done)(void *context),
				   void *context);

/**
 * tdma_add_fence_fd() - Delay a buffer's reuse until a descriptor is readable.
 * @ptr: any address inside the buffer; the fence covers the whole buffer
 * @fd: an eventfd, a sync_file or another pollable descriptor. The library
 *	duplicates it, and never reads from it.
 *
 * An error or a hang-up on @fd also completes the fence. An allocator's pending
 * fences on one descriptor share one duplicate, and are polled as a stream is.
 * If the number has been reused for another open file, or the kernel will not
 * tell, the fence gets a duplicate of its own.
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EBADF - @fd is not an open descriptor.
 * * EINVAL - @ptr is not inside a live buffer.
 * * EMFILE - The process has no free file descriptor for the duplicate.
 * * ENODEV - tdma_detach() has been called on the buffer's allocator.
 * * ENOMEM - malloc() failed.
 */
TDMA_API int tdma_add_fence_fd(const void *ptr, int fd);

/**
 * tdma_is_fenced() - Test whether a live buffer has a pending fence.
 * @ptr: any address
 *
 * If the buffer has fences, the allocator's are polled first. A program can so
 * wait to reuse a buffer, such as an import, without freeing it.
 *
 * Return: true if @ptr is inside a live buffer with a pending fence.
 */
TDMA_API bool tdma_is_fenced(const void *ptr);

/**
 * tdma_synchronize() - Wait until all the fences added so far have completed.
 * @a: the allocator
 * @timeout_ms: the longest wait in milliseconds; negative for no limit
 *
 * A signal does not end the wait.
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EINVAL - @a is NULL.
 * * ENODEV - tdma_detach() has been called on @a.
 * * ETIMEDOUT - The timeout expired with a fence still pending.
 */
TDMA_API int tdma_synchronize(struct tdma_allocator *a, int timeout_ms);

/**
 * tdma_detach() - Stop calling an allocator's hooks and fences, permanently.
 * @a: the allocator
 *
 * Call it before shutting down the runtime that the callbacks use. It waits for
 * any that are running. Buffers stay valid and can be freed. Memory with a
 * pending fence is never reused, and an allocator with hooks can no longer grow.
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EINVAL - @a is NULL.
 */
TDMA_API int tdma_detach(struct tdma_allocator *a);

/**
 * DOC: Statistics and debugging
 *
 * These calls read an allocator's counters, verify its heap, and report its
 * allocations to a callback or a trace file. Reporting and recording cost
 * nothing while they are off.
 */

/**
 * struct tdma_stats - An allocator's counters. Buffers count at their allocated size.
 * @size: sizeof(struct tdma_stats)
 * @allocations: the number of allocations so far
 * @bytes_in_use: the total size of the live buffers
 * @peak_bytes_in_use: the highest @bytes_in_use so far. It includes free blocks
 *	in thread caches, so it can be too high by up to 4 MiB a thread, and by
 *	the free space in each processor's heap; see tdma_alloc().
 * @largest_allocation: the size of the largest buffer so far
 * @bytes_reserved: the memory obtained from the backend, in use or not, and imports
 * @bytes_limit: the limit, or 0 for none
 * @largest_free_block: the largest buffer that fits without growing
 * @bytes_fenced: the buffers that are freed but still have a pending fence
 * @bytes_total: the size of the reserve if there is one, or else of the pool or
 *	the host backend; 0 if unknown. For a scattered pool it is the max.
 * @bookkeeping_bytes: the ordinary memory that the allocator's metadata takes
 * @bytes_imported: the total size of the imports, live or fenced
 * @grants_made: the number of grants so far. Without hooks, a reserve or a
 *	provider, this and the fields after it count only imports.
 * @grants_released: how many of those have been released
 * @peak_grants: the most that it has had at once
 * @bytes_granted: the total length of the grants that @grants_made counts
 * @bytes_released: the total length of those that have been released
 * @peak_bytes_granted: the highest difference between those two
 */
struct tdma_stats {
	size_t size;
	uint64_t allocations;
	uint64_t bytes_in_use;
	uint64_t peak_bytes_in_use;
	uint64_t largest_allocation;
	uint64_t bytes_reserved;
	uint64_t bytes_limit;
	uint64_t largest_free_block;
	uint64_t bytes_fenced;
	uint64_t bytes_total;
	uint64_t bookkeeping_bytes;
	uint64_t bytes_imported;
	uint64_t grants_made;
	uint64_t grants_released;
	uint64_t peak_grants;
	uint64_t bytes_granted;
	uint64_t bytes_released;
	uint64_t peak_bytes_granted;
};

/**
 * tdma_get_stats() - Read an allocator's counters.
 * @a: the allocator
 * @stats: filled in, up to the size that the caller has set in it
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EINVAL - @a or @stats is NULL, or the size in @stats is not set or is over
 *   4096.
 */
TDMA_API int tdma_get_stats(struct tdma_allocator *a, struct tdma_stats *stats);

/**
 * tdma_clear_stats() - Reset the allocation count, the peaks and the largest allocation.
 * @a: the allocator
 *
 * Each peak restarts from its present value, and the other two from 0.
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EINVAL - @a is NULL.
 */
TDMA_API int tdma_clear_stats(struct tdma_allocator *a);

/**
 * tdma_check() - Check an allocator's whole heap for corruption.
 * @a: the allocator
 *
 * Return: 0 if it is intact, or a negative errno.
 *
 * Errors:
 * * EINVAL - @a is NULL.
 * * ENODEV - The heap is intact, but tdma_detach() has been called on @a.
 * * EUCLEAN - The allocator's metadata was overwritten or, in debug mode, a red
 *   zone or freed memory was. tdma_last_error() says which.
 */
TDMA_API int tdma_check(struct tdma_allocator *a);

/**
 * struct tdma_event - One allocation or free. A resize is reported as one of each.
 * @ptr: the buffer
 * @requested_size: what tdma_requested_size() returns for it
 * @allocated_size: what tdma_allocated_size() returns for it
 * @id: what tdma_buffer_id() returns for it
 * @freed: true for a free, false for an allocation
 */
struct tdma_event {
	void *ptr;
	size_t requested_size;
	size_t allocated_size;
	uint64_t id;
	bool freed;
};

/**
 * tdma_set_reporter() - Set a callback for every allocation and free.
 * @a: the allocator
 * @report: the callback, or NULL for none. It runs on the thread that allocates
 *	or frees, never concurrently. It may look up pointers, as with
 *	tdma_find_buffer(), but must make no other call on @a.
 * @context: passed to @report
 *
 * Once this returns, the previous callback is not running and is not called again.
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EINVAL - @a is NULL.
 */
TDMA_API int tdma_set_reporter(struct tdma_allocator *a,
			       void (*report)(void *context, const struct tdma_event *event),
			       void *context);

/**
 * tdma_report_leaks() - Write a line for each live buffer, and one with their total.
 * @a: the allocator
 * @fd: where to write. Nothing is written if no buffer is live.
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EBADF - @fd is not open for writing.
 * * EINVAL - @a is NULL.
 * * ENOMEM - malloc() failed.
 * * Other - Any other errno from write(2), such as ENOSPC or EPIPE, is passed on.
 */
TDMA_API int tdma_report_leaks(struct tdma_allocator *a, int fd);

/**
 * tdma_record() - Start or stop recording a trace of allocations.
 * @a: the allocator
 * @path: the file to write, or NULL to finish the current trace
 *
 * The trace is a CSV file with a row "id,lower,upper,size" for each buffer.
 * Lower and upper are the times of its allocation and its free, on a clock that
 * ticks once for each of those events. Closing the allocator or exiting also
 * finishes the trace. TDMA_RECORD=path in the environment starts one in
 * tdma_open().
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EBUSY - @a is already recording, or another allocator, in any process, is
 *   recording to @path.
 * * EINVAL - @a is NULL.
 * * ENOMEM - malloc() failed, now or while the trace was being recorded.
 * * Other - Starting passes on an errno from creating @path, such as ENOENT or
 *   EACCES. Finishing passes on the first from writing it, such as ENOSPC.
 */
TDMA_API int tdma_record(struct tdma_allocator *a, const char *path);

/**
 * DOC: Object pools
 *
 * An object pool keeps objects that are expensive to create, such as streams,
 * events and workspaces, for reuse. It is unrelated to the module's memory pools.
 */
struct tdma_objpool;

/**
 * struct tdma_factory - Callbacks that create and destroy a pool's objects.
 * @create: return a new object, or NULL with errno set
 * @destroy: destroy an object
 * @context: passed to both callbacks
 *
 * A pool never calls them concurrently.
 */
struct tdma_factory {
	void *(*create)(void *context);
	void (*destroy)(void *context, void *object);
	void *context;
};

/**
 * tdma_objpool_open() - Create an empty object pool.
 * @factory: the callbacks for its objects; the struct is copied
 * @max_idle: the most unused objects to keep, or 0 for no limit
 *
 * Return: the pool, or NULL with errno set.
 *
 * Errors:
 * * EINVAL - @factory, or one of its two callbacks, is NULL.
 * * ENOMEM - malloc() failed.
 */
TDMA_API struct tdma_objpool *tdma_objpool_open(const struct tdma_factory *factory,
						size_t max_idle);

/**
 * tdma_objpool_close() - Close an object pool.
 * @pool: the pool, or NULL to do nothing
 *
 * Unused objects are destroyed now, and borrowed ones when they are returned.
 */
TDMA_API void tdma_objpool_close(struct tdma_objpool *pool);

/**
 * tdma_objpool_get() - Borrow an unused object, or create one if there is none.
 * @pool: the pool
 *
 * Return: the object, or NULL with errno set.
 *
 * Errors:
 * * EEXIST - The factory returned an object that the pool already has.
 * * EINVAL - @pool is NULL.
 * * ENOMEM - malloc() failed, or the factory returned NULL without setting errno.
 * * Other - An errno that the factory sets is passed on.
 */
TDMA_API void *tdma_objpool_get(struct tdma_objpool *pool);

/**
 * tdma_objpool_put() - Return a borrowed object, even after tdma_objpool_close().
 * @pool: the pool
 * @object: the object
 *
 * Return: 0, or a negative errno.
 *
 * Errors:
 * * EINVAL - @pool is NULL, or @object is not currently borrowed from it.
 */
TDMA_API int tdma_objpool_put(struct tdma_objpool *pool, void *object);

/* Other headers put it on classes too, to which noplt does not apply. */
#undef TDMA_API
#define TDMA_API __attribute__((visibility("default")))

#ifdef __cplusplus
}
#endif

#endif /* TDMA_TDMA_H */
