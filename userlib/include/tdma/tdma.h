/* SPDX-License-Identifier: MIT */
/*
 * libtdma: contiguous, aligned, pinnable memory for devices and ML runtimes.
 *
 * Every call may be made from any thread, and from static destructors. A call
 * that returns int gives 0 or a negative errno; one that returns a pointer
 * gives NULL and sets errno. The library never exits, and prints only when
 * asked to.
 *
 * A struct that leads with its size can grow. Zero it, and set the size to
 * sizeof the struct; a field that is zero takes its default.
 */
#ifndef TDMA_TDMA_H
#define TDMA_TDMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TDMA_API __attribute__((visibility("default")))

/* What an alignment of 0 means, and the least that any buffer has. */
#define TDMA_DEFAULT_ALIGN 64

/**
 * DOC: Allocators
 *
 * An allocator is a heap over one source of memory. It lives until it has been
 * closed and its last buffer has been freed.
 */
struct tdma_allocator;

/**
 * enum tdma_backend - Where an allocator's memory comes from.
 * @TDMA_BACKEND_DEFAULT: what the other options imply, or else $TDMA_BACKEND,
 *	or else the device
 * @TDMA_BACKEND_DEVICE: a pool of the kernel module
 * @TDMA_BACKEND_HOST: ordinary memory, which has no physical addresses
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
 * @TDMA_OPEN_DEBUG: put red zones behind buffers and poison freed ones, as
 *	TDMA_DEBUG=1 does
 * @TDMA_OPEN_FORK_COPY: a forked child gets a private copy of the live buffers,
 *	in ordinary memory. Without it the child shares them for as long as the
 *	parent keeps them, and freeing one there does nothing. Either way, the
 *	child's new buffers overlap nothing of the parent's, and come with no
 *	hooks and from no reserve.
 */
enum tdma_open_flags {
	TDMA_OPEN_DEBUG = 1 << 0,
	TDMA_OPEN_FORK_COPY = 1 << 1,
};

/**
 * struct tdma_provider - Memory that the caller supplies.
 * @alloc: return @length bytes aligned to @align, or NULL. Both are multiples
 *	of 2 MiB.
 * @free: take back, whole, what one call of @alloc returned
 * @context: passed to both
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
 * @length: its size
 * @cookie: whatever the grant hook stored, such as a struct ibv_mr
 */
struct tdma_grant {
	void *base;
	size_t length;
	void *cookie;
};

/**
 * struct tdma_hooks - Tell a driver of each range, so that it can register it.
 * @grant: called before the range is used. It may set the cookie. It returns
 *	0, or a negative errno with which the allocation fails.
 * @release: called before the range goes back
 * @context: passed to both
 *
 * With hooks, a buffer never spans two grants, and a grant is released whole
 * and is never taken back by the kernel. The hooks must not call the allocator
 * that they serve, and are not called in a forked child.
 */
struct tdma_hooks {
	int (*grant)(void *context, struct tdma_grant *grant);
	void (*release)(void *context, const struct tdma_grant *grant);
	void *context;
};

/* For tdma_options.near: the NUMA node that the calling thread runs on. */
#define TDMA_NEAR_THREAD "thread"

/**
 * struct tdma_options - What tdma_open() makes. It copies all that it needs.
 * @size: sizeof(struct tdma_options)
 * @flags: enum tdma_open_flags
 * @backend: enum tdma_backend
 * @name: a label for statistics and reports
 * @device: the pool's path; by default $TDMA_DEVICE, or else /dev/tdma0
 * @near: instead of @device, the pool nearest to TDMA_NEAR_THREAD or to a PCI
 *	device, such as "0000:3b:00.0"
 * @host_size: the host backend's address space; by default $TDMA_HOST_SIZE
 * @limit: see tdma_set_limit()
 * @reserve: take this many bytes now, as one grant, keep them to the end and
 *	serve every buffer from them
 * @hooks: called for each grant, the reserve included
 * @provider: for TDMA_BACKEND_PROVIDER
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
 * tdma_open() - Make an allocator.
 * @opts: its options, or NULL for the defaults and the environment
 *
 * It never falls back to another backend. tdma_last_error() explains a failure.
 *
 * Return: the allocator, or NULL with errno set: ENOENT if the module is not
 * loaded or has no such pool, EACCES without permission to open it, EINVAL for
 * a bad option or environment variable, EOPNOTSUPP for an unknown flag, E2BIG
 * for an unknown non-zero field, or as tdma_alloc() for the reserve.
 */
TDMA_API struct tdma_allocator *tdma_open(const struct tdma_options *opts);

/**
 * tdma_close() - Let go of an allocator. Live buffers stay valid until freed.
 * @a: the allocator, or NULL
 */
TDMA_API void tdma_close(struct tdma_allocator *a);

/**
 * tdma_default() - Get the process-wide allocator, opening it if need be.
 *
 * Return: a handle to pass to tdma_close(), which stays good when the default
 * is replaced; or NULL as tdma_open().
 */
TDMA_API struct tdma_allocator *tdma_default(void);

/**
 * tdma_set_default() - Replace the process-wide allocator.
 * @a: the new one, whose handle stays the caller's; or NULL for none
 *
 * Buffers of the old one stay valid.
 */
TDMA_API void tdma_set_default(struct tdma_allocator *a);

/**
 * tdma_trim() - Give back to the backend all that is not in use.
 * @a: the allocator
 *
 * Return: 0 or a negative errno.
 */
TDMA_API int tdma_trim(struct tdma_allocator *a);

/**
 * tdma_set_limit() - Cap the bytes in use. Live buffers are left alone.
 * @a: the allocator
 * @limit: the cap, or 0 for none
 *
 * Return: 0 or a negative errno.
 */
TDMA_API int tdma_set_limit(struct tdma_allocator *a, size_t limit);

/**
 * tdma_name() - Get an allocator's label.
 * @a: the allocator
 *
 * Return: a string that lives as long as @a.
 */
TDMA_API const char *tdma_name(const struct tdma_allocator *a);

/**
 * DOC: Buffers
 *
 * A buffer is physically contiguous, and its pointer and its physical address
 * are aligned alike. The library keeps nothing of its own in or between
 * buffers, so no device can damage the heap. No byte behind a buffer's
 * allocated size may be touched, not even read.
 */

/**
 * enum tdma_alloc_flags - What a buffer is to be like.
 * @TDMA_ALLOC_ZERO: filled with zeroes, which costs nothing on fresh memory
 * @TDMA_ALLOC_EXCLUSIVE: in whole 2 MiB granules of its own, which go straight
 *	back to the backend when it is freed
 * @TDMA_ALLOC_NO_RETRY: fail rather than flush caches and collect fences first
 */
enum tdma_alloc_flags {
	TDMA_ALLOC_ZERO = 1 << 0,
	TDMA_ALLOC_EXCLUSIVE = 1 << 1,
	TDMA_ALLOC_NO_RETRY = 1 << 2,
};

/**
 * tdma_alloc() - Allocate a buffer.
 * @a: the allocator
 * @size: its bytes; 0 gives a unique pointer that can be freed
 * @align: a power of two, or 0 for TDMA_DEFAULT_ALIGN
 *
 * Return: the buffer, or NULL with errno set: ENOMEM if there is too little
 * memory, ENOSPC if there is enough but not in one piece, EDQUOT over the limit
 * or the user's quota, EINVAL for a bad argument. tdma_last_error() says more.
 */
TDMA_API void *tdma_alloc(struct tdma_allocator *a, size_t size, size_t align);

/**
 * tdma_alloc_flags() - Allocate a buffer with attributes.
 * @a: the allocator
 * @size: as for tdma_alloc()
 * @align: as for tdma_alloc()
 * @flags: enum tdma_alloc_flags
 *
 * Return: as tdma_alloc(); errno is EOPNOTSUPP for an unknown flag.
 */
TDMA_API void *tdma_alloc_flags(struct tdma_allocator *a, size_t size, size_t align,
				unsigned int flags);

/**
 * tdma_alloc_wait() - Allocate a buffer, waiting for memory if need be.
 * @a: the allocator
 * @size: as for tdma_alloc()
 * @align: as for tdma_alloc()
 * @flags: enum tdma_alloc_flags
 * @timeout_ms: how long; negative for no limit
 *
 * Memory may come from another process, another thread or a fence. A request
 * that can never fit fails at once.
 *
 * Return: as tdma_alloc_flags(); errno is ETIMEDOUT if the time ran out, and
 * EINTR if a signal handler ran.
 */
TDMA_API void *tdma_alloc_wait(struct tdma_allocator *a, size_t size, size_t align,
			       unsigned int flags, int timeout_ms);

/**
 * tdma_alloc_array() - Allocate an array.
 * @a: the allocator
 * @count: its elements
 * @size: the bytes of one
 * @align: as for tdma_alloc()
 *
 * Return: as tdma_alloc(); errno is EOVERFLOW if the product overflows.
 */
TDMA_API void *tdma_alloc_array(struct tdma_allocator *a, size_t count, size_t size, size_t align);

/**
 * tdma_calloc() - Allocate an array of zeroes.
 * @a: the allocator
 * @count: its elements
 * @size: the bytes of one
 *
 * Return: as tdma_alloc_array().
 */
TDMA_API void *tdma_calloc(struct tdma_allocator *a, size_t count, size_t size);

/**
 * tdma_realloc() - Resize a buffer, in place if possible.
 * @a: the allocator to use if the buffer has to move
 * @ptr: the buffer, or NULL to allocate one
 * @size: its new size; 0 leaves an empty buffer, and frees nothing
 * @align: as for tdma_alloc()
 *
 * Return: the buffer with its contents, or NULL as tdma_alloc() with @ptr
 * untouched.
 */
TDMA_API void *tdma_realloc(struct tdma_allocator *a, void *ptr, size_t size, size_t align);

/**
 * tdma_free() - Give a buffer back, from any thread, even after tdma_close().
 * @ptr: the buffer, or NULL
 *
 * The next allocation may hand out the same bytes, so first stop the device or
 * add a fence.
 *
 * Return: 0, or -EINVAL if @ptr is not the start of a live buffer.
 */
TDMA_API int tdma_free(void *ptr);

/**
 * tdma_last_error() - Say why this thread's last open or allocation failed.
 *
 * Return: one sentence with the figures, good until the thread's next failure;
 * empty if there has been none.
 */
TDMA_API const char *tdma_last_error(void);

/**
 * DOC: Questions about a pointer
 *
 * These find the pointer's allocator by themselves, and may be asked of any
 * pointer at all.
 */

/**
 * tdma_requested_size() - Get the size that a buffer was asked to have.
 * @ptr: the buffer
 *
 * Return: its bytes, or 0 if @ptr is not the start of a live buffer.
 */
TDMA_API size_t tdma_requested_size(const void *ptr);

/**
 * tdma_allocated_size() - Get the size that a buffer really has.
 * @ptr: the buffer
 *
 * In debug mode it is the requested size: the rest is red zone.
 *
 * Return: its usable bytes, or 0 if @ptr is not the start of a live buffer.
 */
TDMA_API size_t tdma_allocated_size(const void *ptr);

/**
 * tdma_buffer_id() - Get a number that no other buffer of the process ever has.
 * @ptr: the buffer
 *
 * Return: the id, or 0 if @ptr is not the start of a live buffer.
 */
TDMA_API uint64_t tdma_buffer_id(const void *ptr);

/**
 * tdma_owns() - Ask whether an address lies in a live buffer.
 * @a: the allocator, or NULL for any
 * @ptr: any address
 *
 * Return: whether it does.
 */
TDMA_API bool tdma_owns(const struct tdma_allocator *a, const void *ptr);

/**
 * tdma_find_buffer() - Find the buffer around an address.
 * @ptr: any address inside a buffer
 * @base: set to the buffer's start; may be NULL
 * @size: set to its requested size; may be NULL
 *
 * Return: 0, or -EINVAL if @ptr is in no live buffer.
 */
TDMA_API int tdma_find_buffer(const void *ptr, void **base, size_t *size);

/**
 * DOC: Devices
 *
 * A device gets at a buffer by its physical address, through a driver that
 * pins or registers it, or as a dma-buf.
 */

/**
 * tdma_phys_addr() - Get a physical address, which is no use behind an IOMMU.
 * @ptr: any address inside a buffer
 * @phys: set to its physical address
 * @len: set to the bytes from there to the buffer's requested end; may be NULL
 *
 * Return: 0, -EINVAL if @ptr is in no live buffer, -EPERM if the caller may not
 * see physical addresses, or -EOPNOTSUPP if the memory is not a pool's.
 */
TDMA_API int tdma_phys_addr(const void *ptr, uint64_t *phys, size_t *len);

/**
 * tdma_find_grant() - Find the registered range around an address.
 * @ptr: any address inside a buffer
 * @grant: set to the range, with its hook's cookie
 *
 * Return: 0, -EINVAL if @ptr is in no live buffer, or -EOPNOTSUPP if its
 * allocator has neither hooks nor a reserve.
 */
TDMA_API int tdma_find_grant(const void *ptr, struct tdma_grant *grant);

/**
 * enum tdma_export_flags - What the holder of a dma-buf may do.
 * @TDMA_EXPORT_READ_ONLY: neither a mapping nor a device may write to it
 */
enum tdma_export_flags {
	TDMA_EXPORT_READ_ONLY = 1 << 0,
};

/**
 * tdma_export() - Make a dma-buf of a buffer. It may outlive the buffer.
 * @ptr: a buffer allocated with TDMA_ALLOC_EXCLUSIVE
 * @flags: enum tdma_export_flags
 * @fd: set to the dma-buf's descriptor, with close-on-exec; the caller's to close
 *
 * Return: 0, -EINVAL if @ptr is not a live exclusive buffer, or -EOPNOTSUPP for
 * an unknown flag, for memory that is not a pool's, or for part of a reserve.
 */
TDMA_API int tdma_export(const void *ptr, unsigned int flags, int *fd);

/**
 * struct tdma_pool_info - One pool of the kernel module.
 * @size: sizeof(struct tdma_pool_info)
 * @device: its path, for tdma_options.device
 * @total_bytes: its size
 * @free_bytes: what nobody holds
 * @node: its NUMA node
 */
struct tdma_pool_info {
	size_t size;
	char device[32];
	uint64_t total_bytes;
	uint64_t free_bytes;
	int64_t node;
};

/**
 * tdma_get_pool() - Describe a pool. Count up from 0 to list them all.
 * @index: which
 * @info: filled in, as far as its size goes
 *
 * Return: 0, or -ENOENT past the last pool.
 */
TDMA_API int tdma_get_pool(unsigned int index, struct tdma_pool_info *info);

/**
 * DOC: Fences
 *
 * A fence stands for work that a device has yet to do on a buffer. Add one,
 * and free the buffer whenever you like: its memory is used again only after
 * all of its fences are done. The library has no thread of its own. It looks
 * at fences when it needs memory, when one is added, and when asked to trim or
 * to synchronize.
 */

/**
 * tdma_add_fence() - Hold a buffer until a function says that it may go.
 * @ptr: any address inside the buffer; the whole buffer is held
 * @done: says, without blocking, whether the device is done. It is called from
 *	any thread, one call at a time, and never again once it has returned
 *	true, so it can then release @context.
 * @context: passed to @done
 *
 * Return: 0, -EINVAL if @ptr is in no live buffer, -ENOMEM, or -ENODEV after
 * tdma_detach().
 */
TDMA_API int tdma_add_fence(const void *ptr, bool (*done)(void *context), void *context);

/**
 * tdma_add_fence_fd() - Hold a buffer until a descriptor is readable.
 * @ptr: as for tdma_add_fence()
 * @fd: an eventfd, a sync_file or the like. It is duplicated, and never read.
 *
 * Return: as tdma_add_fence(), or -EBADF or -EMFILE.
 */
TDMA_API int tdma_add_fence_fd(const void *ptr, int fd);

/**
 * tdma_synchronize() - Wait for all the fences added so far.
 * @a: the allocator
 * @timeout_ms: how long; negative for no limit
 *
 * Return: 0, -ETIMEDOUT, or -ENODEV after tdma_detach().
 */
TDMA_API int tdma_synchronize(struct tdma_allocator *a, int timeout_ms);

/**
 * tdma_detach() - Never call a hook or a fence again: their runtime is going.
 * @a: the allocator
 *
 * It waits for such calls as are running. Buffers stay valid and can be freed.
 * What an unfinished fence holds is never used again, and an allocator with
 * hooks takes no more grants.
 *
 * Return: 0 or a negative errno.
 */
TDMA_API int tdma_detach(struct tdma_allocator *a);

/**
 * DOC: Looking inside
 *
 * A reporter or a recorder costs nothing while it is off.
 */

/**
 * struct tdma_stats - An allocator's counters. Bytes are allocated sizes.
 * @size: sizeof(struct tdma_stats)
 * @allocations: how many there have been
 * @bytes_in_use: in live buffers
 * @peak_bytes_in_use: the most that there have been. Blocks in threads' caches
 *	count, so it can be too high by up to 4 MiB a thread.
 * @largest_allocation: the biggest buffer that there has been
 * @bytes_reserved: held from the backend, in use or not
 * @bytes_limit: the limit, or 0
 * @largest_free_block: the biggest buffer that fits in what is reserved
 * @bytes_fenced: freed, but held by fences
 * @bytes_total: the size of the pool, host space or reserve; 0 if unknown
 * @bookkeeping_bytes: ordinary memory that the library uses for all this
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
};

/**
 * tdma_get_stats() - Read an allocator's counters.
 * @a: the allocator
 * @stats: filled in, as far as its size goes
 *
 * Return: 0 or a negative errno.
 */
TDMA_API int tdma_get_stats(struct tdma_allocator *a, struct tdma_stats *stats);

/**
 * tdma_clear_stats() - Start the count, the peak and the largest size afresh.
 * @a: the allocator
 *
 * Return: 0 or a negative errno.
 */
TDMA_API int tdma_clear_stats(struct tdma_allocator *a);

/**
 * tdma_check() - Check an allocator's health, walking its whole heap.
 * @a: the allocator
 *
 * Return: 0; -EUCLEAN if its bookkeeping, a red zone or poison was overwritten,
 * and tdma_last_error() says which; or -ENODEV after tdma_detach().
 */
TDMA_API int tdma_check(struct tdma_allocator *a);

/**
 * struct tdma_event - One allocation or free. A resize is one of each.
 * @ptr: the buffer
 * @requested_size: as tdma_requested_size()
 * @allocated_size: as tdma_allocated_size()
 * @id: as tdma_buffer_id()
 * @freed: whether this is the free
 */
struct tdma_event {
	void *ptr;
	size_t requested_size;
	size_t allocated_size;
	uint64_t id;
	bool freed;
};

/**
 * tdma_set_reporter() - Have a function told of every allocation and free.
 * @a: the allocator
 * @report: called on the thread that allocates or frees, one call at a time;
 *	NULL for none. It may ask about buffers, but make no other call on @a.
 * @context: passed to @report
 *
 * Once this returns, the previous function is not running and will not be called.
 *
 * Return: 0 or a negative errno.
 */
TDMA_API int tdma_set_reporter(struct tdma_allocator *a,
			       void (*report)(void *context, const struct tdma_event *event),
			       void *context);

/**
 * tdma_report_leaks() - List the live buffers, a line each, and their total.
 * @a: the allocator
 * @fd: where to write; nothing is written if there are none
 *
 * Return: 0 or a negative errno.
 */
TDMA_API int tdma_report_leaks(struct tdma_allocator *a, int fd);

/**
 * tdma_record() - Start or stop writing an "id,lower,upper,size" trace.
 * @a: the allocator
 * @path: the file to write, or NULL to finish the one being written
 *
 * Closing the allocator or exiting finishes it too. TDMA_RECORD=path in the
 * environment starts one at tdma_open().
 *
 * Return: 0, -EBUSY if @a or that file has a trace being written, or the file's
 * error.
 */
TDMA_API int tdma_record(struct tdma_allocator *a, const char *path);

/**
 * DOC: Object pools
 *
 * An object pool keeps things that are costly to make, such as streams, events
 * and workspaces, so that they can be used again.
 */
struct tdma_objpool;

/**
 * struct tdma_factory - Makes a pool's objects. It is called one call at a time.
 * @create: return a new object, or NULL with errno set
 * @destroy: destroy one
 * @context: passed to both
 */
struct tdma_factory {
	void *(*create)(void *context);
	void (*destroy)(void *context, void *object);
	void *context;
};

/**
 * tdma_objpool_open() - Make an empty object pool.
 * @factory: what makes its objects; it is copied
 * @max_idle: how many returned objects to keep, or 0 for all
 *
 * Return: the pool, or NULL with errno set.
 */
TDMA_API struct tdma_objpool *tdma_objpool_open(const struct tdma_factory *factory,
						size_t max_idle);

/**
 * tdma_objpool_close() - Destroy the idle objects, and the others as they return.
 * @pool: the pool, or NULL
 */
TDMA_API void tdma_objpool_close(struct tdma_objpool *pool);

/**
 * tdma_objpool_get() - Borrow an idle object, or else a new one.
 * @pool: the pool
 *
 * Return: the object, or NULL with errno set.
 */
TDMA_API void *tdma_objpool_get(struct tdma_objpool *pool);

/**
 * tdma_objpool_put() - Return a borrowed object, even after tdma_objpool_close().
 * @pool: the pool
 * @object: the object
 *
 * Return: 0, or -EINVAL if @object is not on loan from @pool.
 */
TDMA_API int tdma_objpool_put(struct tdma_objpool *pool, void *object);

#ifdef __cplusplus
}
#endif

#endif /* TDMA_TDMA_H */
