/* SPDX-License-Identifier: MIT */
/*
 * The interface of /dev/tdmaN, and of the files that hold a pool's memory.
 *
 * A pool is divided into granules of 2 MiB, and a run is granules at consecutive
 * offsets. In a contiguous pool, a run is physically contiguous too. Each open()
 * creates a client, which owns granules and lives until its last descriptor and
 * mapping are gone. Offsets and lengths are in bytes, and multiples of
 * TDMA_GRANULE_SIZE unless a field says otherwise.
 *
 * Every struct starts with its own size and grows only at its end. The kernel
 * accepts a longer struct than it knows if the rest is zero.
 *
 * A call that fails allocates and frees nothing, though it may have reclaimed idle
 * granules. Each errno has one meaning:
 *
 *   ENOTTY      no such ioctl
 *   E2BIG       the struct has an unknown non-zero tail, or is over 4096 bytes
 *   EOPNOTSUPP  an unknown flag, non-zero padding, or a scattered pool's physical address
 *   EINVAL      a wrong value: a short struct, an empty or unaligned range, a
 *               range outside the pool, an alignment that no address has
 *   EOVERFLOW   offset plus length wraps
 *   EFAULT      the struct cannot be read or written
 *   EBADF       the device was not opened for writing
 *   EACCES      the file was not opened for the access that an export would give
 *   ENOMEM      out of memory: fewer bytes are free than were asked for, or the
 *               system cannot spare what a scattered pool has to grow by
 *   ENOSPC      fragmented: enough is free, but no run has that size and alignment
 *   EDQUOT      a quota of the opener's user or cgroup would be exceeded
 *   EBUSY       the range asked for by offset is not wholly free
 *   ETIMEDOUT   the wait for memory ran out
 *   EINTR       a signal ended the wait
 *   ENOENT      the client or file does not own the whole range
 *   EPERM       the caller may not see physical addresses
 *
 * The window: mmap(MAP_SHARED) at a pool offset maps that part of the pool.
 * Touching a granule that the client does not own raises SIGBUS. A private
 * mapping, or one that runs past the pool's end, fails with EINVAL.
 *
 * The idle bitmap: mmap(MAP_SHARED) at TDMA_IDLE_OFFSET maps an array of 64-bit
 * words, in which bit n % 64 of word n / 64 stands for granule n. A client
 * atomically sets the bit of a granule that it owns and is not using, and clears it
 * to use the granule again. When memory is short, the kernel clears a bit and
 * reclaims the granule. Whoever clears the bit gets the granule.
 *
 * The kernel never sets a bit, and ignores those of granules that the client does
 * not own. It clears the bit of each granule that it grants. A grant may include
 * granules that were reclaimed from the same client, even during the same call. A
 * forked child does not inherit this mapping.
 *
 * Files: a regular file on tdmafs, or an anonymous one from TDMA_IOC_CREATE_FILE, owns
 * one run, or in a scattered pool any granules.
 * Its descriptor takes TDMA_IOC_FILE_INFO, TDMA_IOC_PHYS and TDMA_IOC_EXPORT,
 * with offsets into the file. For those, a file ends where its last granule does.
 */
#ifndef _UAPI_TDMA_IOCTL_H
#define _UAPI_TDMA_IOCTL_H

#include <linux/const.h>
#include <linux/ioctl.h>
#include <linux/types.h>

#define TDMA_GRANULE_SHIFT	21
#define TDMA_GRANULE_SIZE	_BITULL(TDMA_GRANULE_SHIFT)

/* Beyond the largest pool, and within reach of a 32-bit process's mmap2(). */
#define TDMA_IDLE_OFFSET	_BITULL(42)

/* The f_type that fstatfs() gives for tdmafs and for anonymous files: "tdmf". */
#define TDMAFS_MAGIC		0x74646d66

#define TDMA_IOC_TYPE		0xD7

enum {
	TDMA_NR_INFO,
	TDMA_NR_ALLOC,
	TDMA_NR_FREE,
	TDMA_NR_PHYS,
	TDMA_NR_EXPORT,
	TDMA_NR_CREATE_FILE,
	TDMA_NR_FILE_INFO,
	TDMA_NR_QUOTA,
};

#define TDMA_NO_QUOTA		(~0ULL)

/**
 * enum tdma_layout - Where a pool's granules lie.
 * @TDMA_LAYOUT_CONTIGUOUS: in one physical range, in the order of their offsets
 * @TDMA_LAYOUT_SCATTERED: anywhere on its node. It grows on demand, and has no
 *	physical addresses. An alignment beyond a granule's is only the offset's.
 */
enum tdma_layout {
	TDMA_LAYOUT_CONTIGUOUS,
	TDMA_LAYOUT_SCATTERED,
};

/**
 * struct tdma_ioc_info - Describe the pool, and the opener's share of it.
 * @size: sizeof(struct tdma_ioc_info)
 * @flags: 0
 * @out_length: the window's size, which is the most that the pool can ever hold
 * @out_max_align: the largest alignment that a physical address in the pool has
 * @out_align_offset: the offset of that address. Map the window so that this
 *	offset lands on a multiple of @out_max_align, and pointers are aligned
 *	as their physical addresses are.
 * @out_idle_length: the size of the idle bitmap, in whole pages
 * @out_free: the pool's free bytes, with a scattered pool's room to grow
 * @out_largest_free: the length of its longest free run, counted likewise
 * @out_quota: the most that the opener's user may hold, or TDMA_NO_QUOTA
 * @out_charged: what that user holds, quarantine and exports included
 * @out_pool: the N of /dev/tdmaN
 * @out_node: the pool's NUMA node
 * @out_capacity: the most that it can grant until it is resized: a contiguous
 *	pool's size, or a scattered one's @out_length. Older modules leave it 0.
 * @out_layout: enum tdma_layout
 * @out_reserved: 0
 */
struct tdma_ioc_info {
	__u32 size;
	__u32 flags;
	__aligned_u64 out_length;
	__aligned_u64 out_max_align;
	__aligned_u64 out_align_offset;
	__aligned_u64 out_idle_length;
	__aligned_u64 out_free;
	__aligned_u64 out_largest_free;
	__aligned_u64 out_quota;
	__aligned_u64 out_charged;
	__u32 out_pool;
	__u32 out_node;
	__aligned_u64 out_capacity;
	__u32 out_layout;
	__u32 out_reserved;
};

#define TDMA_IOC_INFO		_IO(TDMA_IOC_TYPE, TDMA_NR_INFO)

/**
 * enum tdma_ioc_alloc_flags - How to allocate.
 * @TDMA_IOC_ALLOC_AT: grant the granules at @offset, or fail with EBUSY
 * @TDMA_IOC_ALLOC_TRY: use only free granules, without reclaiming idle ones, and
 *	do not count or report a failure
 * @TDMA_IOC_ALLOC_QUIET: reclaim as usual, but do not count or report a failure.
 *	This is for a caller that will retry.
 */
enum tdma_ioc_alloc_flags {
	TDMA_IOC_ALLOC_AT = 1 << 0,
	TDMA_IOC_ALLOC_TRY = 1 << 1,
	TDMA_IOC_ALLOC_QUIET = 1 << 2,
};

#define TDMA_WAIT_FOREVER	(~0U)

/**
 * struct tdma_ioc_alloc - Allocate a run of zeroed granules.
 * @size: sizeof(struct tdma_ioc_alloc)
 * @flags: enum tdma_ioc_alloc_flags
 * @length: the run's size
 * @align: of the physical address: 0 or a power of two. Every run has a
 *	granule's alignment. If @length is a power of two, the run is aligned
 *	to @length whenever such a run is free.
 * @offset: where, with TDMA_IOC_ALLOC_AT; otherwise 0
 * @timeout_ms: how long to wait for memory or quota: 0 not at all, or
 *	TDMA_WAIT_FOREVER. A request that can never fit fails at once.
 * @pad: 0
 * @out_offset: the run's pool offset, which is also its mmap offset
 */
struct tdma_ioc_alloc {
	__u32 size;
	__u32 flags;
	__aligned_u64 length;
	__aligned_u64 align;
	__aligned_u64 offset;
	__u32 timeout_ms;
	__u32 pad;
	__aligned_u64 out_offset;
};

#define TDMA_IOC_ALLOC		_IO(TDMA_IOC_TYPE, TDMA_NR_ALLOC)

/**
 * struct tdma_ioc_free - Give granules back, and unmap them.
 * @size: sizeof(struct tdma_ioc_free)
 * @flags: 0
 * @offset: the first granule
 * @length: any range that the client owns: part of a grant, or several
 *
 * A granule that is pinned or exported stays charged to the user, and is not
 * reused, until it is unpinned and its dma-bufs are released. An idle granule may
 * be reclaimed at any time, so clear its bit before freeing it.
 */
struct tdma_ioc_free {
	__u32 size;
	__u32 flags;
	__aligned_u64 offset;
	__aligned_u64 length;
};

#define TDMA_IOC_FREE		_IO(TDMA_IOC_TYPE, TDMA_NR_FREE)

/**
 * struct tdma_ioc_phys - Ask for a physical address.
 * @size: sizeof(struct tdma_ioc_phys)
 * @flags: 0
 * @offset: any byte of a granule that the client or file owns
 * @out_phys: its physical address, which a device behind an IOMMU cannot use
 *
 * Needs CAP_SYS_RAWIO in the initial user namespace, unless the pool's
 * unprivileged_phys file in sysfs says 1. A file's address holds only while the
 * file is mapped or exported, because otherwise growing may move it. A scattered
 * pool fails with EOPNOTSUPP, whoever asks.
 */
struct tdma_ioc_phys {
	__u32 size;
	__u32 flags;
	__aligned_u64 offset;
	__aligned_u64 out_phys;
};

#define TDMA_IOC_PHYS		_IO(TDMA_IOC_TYPE, TDMA_NR_PHYS)

/**
 * enum tdma_ioc_export_flags - How to export.
 * @TDMA_IOC_EXPORT_READ_ONLY: neither a mapping nor a device may write to it
 */
enum tdma_ioc_export_flags {
	TDMA_IOC_EXPORT_READ_ONLY = 1 << 0,
};

/**
 * struct tdma_ioc_export - Make a dma-buf of granules that the client or file owns.
 * @size: sizeof(struct tdma_ioc_export)
 * @flags: enum tdma_ioc_export_flags
 * @offset: the first granule
 * @length: the dma-buf's size
 *
 * The ioctl returns the dma-buf's descriptor, with close-on-exec set. The
 * dma-buf keeps the granules even after the client frees them or is closed, or
 * the file is gone. A file must be open for reading, and also for writing unless
 * the export is read-only.
 */
struct tdma_ioc_export {
	__u32 size;
	__u32 flags;
	__aligned_u64 offset;
	__aligned_u64 length;
};

#define TDMA_IOC_EXPORT		_IO(TDMA_IOC_TYPE, TDMA_NR_EXPORT)

/**
 * struct tdma_ioc_create_file - Make an anonymous file of zeroed granules.
 * @size: sizeof(struct tdma_ioc_create_file)
 * @flags: TDMA_IOC_ALLOC_TRY, TDMA_IOC_ALLOC_QUIET or 0
 * @length: the file's size, which never changes: from 1 to 2^63 - 1 bytes. It
 *	costs whole granules, and only whole ones are mapped as huge pages.
 * @timeout_ms: as in struct tdma_ioc_alloc
 * @pad: 0
 *
 * The ioctl is the device's, and fails as TDMA_IOC_ALLOC does. It returns the
 * file's descriptor, open for reading and writing, with close-on-exec set. The file
 * has mode 0600, is charged as the client is, and outlives the client.
 */
struct tdma_ioc_create_file {
	__u32 size;
	__u32 flags;
	__aligned_u64 length;
	__u32 timeout_ms;
	__u32 pad;
};

#define TDMA_IOC_CREATE_FILE	_IO(TDMA_IOC_TYPE, TDMA_NR_CREATE_FILE)

/**
 * struct tdma_ioc_file_info - Describe a file. fstat() gives its size.
 * @size: sizeof(struct tdma_ioc_file_info)
 * @flags: 0
 * @out_pool: the N of the /dev/tdmaN whose memory it has
 * @out_id: its number in that pool, as netlink and the tracepoints give it
 */
struct tdma_ioc_file_info {
	__u32 size;
	__u32 flags;
	__u32 out_pool;
	__u32 out_id;
};

#define TDMA_IOC_FILE_INFO	_IO(TDMA_IOC_TYPE, TDMA_NR_FILE_INFO)

/*
 * A holder is charged to an ancestor if its own cgroup is more than TDMA_MAX_CGROUP_DEPTH
 * levels below the root, or is new to a module that knows TDMA_MAX_CGROUPS already.
 */
#define TDMA_MAX_CGROUP_DEPTH	32
#define TDMA_MAX_CGROUPS	16384
#define TDMA_CGROUP_PATH_SIZE	1024

/**
 * struct tdma_ioc_quota - Ask which quota limits the client.
 * @size: sizeof(struct tdma_ioc_quota)
 * @flags: 0
 * @length: the size of a request, in any number of bytes
 * @path: 0, or the address of TDMA_CGROUP_PATH_SIZE bytes for the cgroup's path
 * @out_quota: the quota, or TDMA_NO_QUOTA
 * @out_charged: what counts against it
 * @out_cgroup_id: the st_ino of the cgroup that has it, or 0 if it is the user's
 * @out_smallest: the smallest of all the client's quotas, which no request can exceed
 *
 * The answer is the first quota that the request would exceed: that of the client's
 * cgroup, of each ancestor in turn, or of its user. If it would exceed none, the answer
 * is the one with the least room. A cgroup's quota counts all pools together.
 *
 * The path is as in /proc/self/cgroup, and may have any bytes but NUL. One that is too
 * long ends in "...". It is empty for a user's quota, and for a cgroup outside the
 * caller's cgroup namespace.
 */
struct tdma_ioc_quota {
	__u32 size;
	__u32 flags;
	__aligned_u64 length;
	__aligned_u64 path;
	__aligned_u64 out_quota;
	__aligned_u64 out_charged;
	__aligned_u64 out_cgroup_id;
	__aligned_u64 out_smallest;
};

#define TDMA_IOC_QUOTA		_IO(TDMA_IOC_TYPE, TDMA_NR_QUOTA)

#endif /* _UAPI_TDMA_IOCTL_H */
