/* SPDX-License-Identifier: MIT */
/*
 * The generic netlink family "tdma": who holds each pool's memory, and recent events.
 *
 * A reply is a flat list of attributes, drawn below with [brackets] around those
 * that may be absent. Skip attributes, states and events that you do not know.
 *
 * A reader is privileged if it has CAP_SYS_ADMIN in the initial user namespace.
 * Any other sees only the clients, files, accounts and events of the user who
 * opened its socket. Pids and uids are those of the reader's namespaces.
 *
 * An object that exists for the whole of a dump appears in it exactly once. A dump
 * covers every pool, unless the request has POOL.
 *
 * <client> stands for:  CLIENT, [PID], [NAME]
 * <file> stands for:    DEVICE, INODE, [ANONYMOUS]
 * <payer> stands for:   UID, [CGROUP_ID, [CGROUP]]
 * <usage> stands for:   TOTAL_BYTES, FREE_BYTES, USED_BYTES, IDLE_BYTES,
 *                       EXPORTED_BYTES, QUARANTINED_BYTES, RETIRED_BYTES,
 *                       LARGEST_FREE_BYTES, FILE_BYTES
 *
 * A file has a <client> too: an id that no client has, and the process that made it.
 * No reply has a file's name. Look for <file> with stat(), in the mounts and in /proc.
 *
 * TDMA_CMD_GET_POOLS, a dump
 *   POOL, NODE, <usage>, DIRTY_BYTES, PEAK_USED_BYTES, ALLOCATIONS, FAILURES,
 *   CLIENTS, QUOTA_BYTES (the default for each user), LAYOUT, SIZE_BYTES, MAX_BYTES,
 *   MOUNTS, EXPORTS, [BELOW], [SET_ASIDE]
 *
 * TDMA_CMD_GET_CLIENTS, a dump
 *   POOL, <payer>, <client>, USED_BYTES, IDLE_BYTES, EXPORTED_BYTES, QUARANTINED_BYTES,
 *   [OPENER_GONE]
 *
 * TDMA_CMD_GET_FILES, a dump. LENGTH is the file's size.
 *   POOL, <payer>, <client>, <file>, LENGTH, USED_BYTES, IDLE_BYTES, EXPORTED_BYTES,
 *   QUARANTINED_BYTES, [OPENER_GONE], [DELETED]
 *
 * TDMA_CMD_GET_MAP, a dump of extents that cover each pool in order
 *   POOL, OFFSET, LENGTH, STATE, [<payer>, [<client>, [<file>]]]
 *
 * TDMA_CMD_GET_USERS, a dump of the users with a client, a file, memory or a quota
 *   POOL, UID, CLIENTS, CHARGED_BYTES, QUOTA_BYTES, [OWN_QUOTA]
 *
 * TDMA_CMD_SET_QUOTA, for the privileged. Without QUOTA_BYTES, the default applies again.
 *   request: POOL, UID, [QUOTA_BYTES]
 *
 * TDMA_CMD_GET_CGROUPS, a dump of the cgroups with memory or a quota. Each counts all
 * pools and its descendants. An unprivileged reader sees only those that it is inside.
 *   CGROUP_ID, [CGROUP], CHARGED_BYTES, QUOTA_BYTES
 *
 * TDMA_CMD_SET_CGROUP_QUOTA, for the privileged. Without QUOTA_BYTES, it has no quota.
 *   request: CGROUP_FD, [QUOTA_BYTES]
 *   EBADF not a cgroup2 directory; ENOENT it was removed; ERANGE it is deeper than
 *   TDMA_MAX_CGROUP_DEPTH; ENOSPC twice TDMA_MAX_CGROUPS are known already
 *
 * TDMA_CMD_GET_EVENTS, a dump of recent events, or of those after the request's SEQUENCE
 *   POOL, SEQUENCE, TIME_NS, EVENT, [LOST], <usage>, and by EVENT:
 *     ALLOC_FAILED  <payer>, <client>, [<file>], ERROR, LENGTH, ALIGN, [OFFSET],
 *                   [WAITED_MS], CHARGED_BYTES, QUOTA_BYTES (both the user's), and if a
 *                   cgroup's quota refused it: QUOTA_CGROUP_ID, [QUOTA_CGROUP],
 *                   CGROUP_CHARGED_BYTES, CGROUP_QUOTA_BYTES
 *                   For a file, PID and NAME are the process that tried to grow it.
 *     MEMORY_LOW    nothing more
 *     QUARANTINE    <payer>, [<client>, [<file>]], OFFSET, LENGTH
 *
 * The next three are for the privileged, and run one at a time. Each works inside the
 * sendmsg() that carries it, and a signal ends it with EINTR. Whether or not it succeeds,
 * a well-formed request gets this reply before its acknowledgment:
 *   [POOL], [TOTAL_BYTES, SIZE_BYTES], [MESSAGE]
 * The sizes are the pool's afterwards, if it exists. MESSAGE says why the call failed.
 *
 * TDMA_CMD_CREATE_POOL makes the whole pool or nothing. POOL defaults to the lowest free.
 *   request: SIZE_BYTES, [MAX_BYTES], [LAYOUT], [NODE], [BELOW], [POOL]
 *   EINVAL a bad value; EEXIST that POOL exists; ENFILE no number is free; ENOMEM
 *
 * TDMA_CMD_RESIZE_POOL. One that fails stays as far as it got.
 *   request: POOL, SIZE_BYTES
 *   EINVAL a bad size; ENOMEM it cannot grow so far; EBUSY the rest is in use;
 *   EOPNOTSUPP a base= pool, or a contiguous one that this kernel cannot grow
 *
 * TDMA_CMD_DESTROY_POOL
 *   request: POOL
 *   EBUSY it has a client, a file, a mount, an export or a pinned granule
 *
 * TDMA_CMD_GET_PROGRESS, a dump of the create or resize that is running, if there is one
 *   POOL, TOTAL_BYTES (so far), SIZE_BYTES (the goal)
 *
 * TDMA_CMD_NEW_EVENTS, multicast to the group "events" in every network namespace
 *   No attributes, since anyone may listen. It means that there may be new events to dump.
 *
 * Errors: ENODEV no such pool; EPERM not privileged; EINVAL a missing or unknown
 * attribute, or a uid with no mapping; ENOMEM.
 */
#ifndef _UAPI_TDMA_NETLINK_H
#define _UAPI_TDMA_NETLINK_H

#define TDMA_GENL_NAME		"tdma"
#define TDMA_GENL_VERSION	1
#define TDMA_GENL_EVENTS	"events"

enum tdma_cmd {
	TDMA_CMD_UNSPEC,
	TDMA_CMD_GET_POOLS,
	TDMA_CMD_GET_CLIENTS,
	TDMA_CMD_GET_MAP,
	TDMA_CMD_GET_USERS,
	TDMA_CMD_SET_QUOTA,
	TDMA_CMD_GET_EVENTS,
	TDMA_CMD_NEW_EVENTS,
	TDMA_CMD_GET_FILES,
	TDMA_CMD_CREATE_POOL,
	TDMA_CMD_RESIZE_POOL,
	TDMA_CMD_DESTROY_POOL,
	TDMA_CMD_GET_PROGRESS,
	TDMA_CMD_GET_CGROUPS,
	TDMA_CMD_SET_CGROUP_QUOTA,
};

enum tdma_attr {
	TDMA_A_UNSPEC,
	TDMA_A_PAD,
	TDMA_A_POOL,			/* u32: the N of /dev/tdmaN */
	TDMA_A_NODE,			/* u32: its NUMA node */
	TDMA_A_UID,			/* u32: the user who is charged */
	TDMA_A_CLIENT,			/* u32: unique in its pool, and also in fdinfo */
	TDMA_A_PID,			/* u32: the opener, if the reader's namespace has it */
	TDMA_A_NAME,			/* string: the opener's name; any bytes but NUL */
	TDMA_A_CLIENTS,			/* u32: the number of clients */

	/* Each u64, and with the meaning of the sysfs file of the same name. */
	TDMA_A_TOTAL_BYTES,
	TDMA_A_FREE_BYTES,
	TDMA_A_DIRTY_BYTES,
	TDMA_A_USED_BYTES,
	TDMA_A_IDLE_BYTES,
	TDMA_A_EXPORTED_BYTES,
	TDMA_A_QUARANTINED_BYTES,
	TDMA_A_RETIRED_BYTES,
	TDMA_A_LARGEST_FREE_BYTES,
	TDMA_A_PEAK_USED_BYTES,
	TDMA_A_ALLOCATIONS,
	TDMA_A_FAILURES,

	TDMA_A_QUOTA_BYTES,		/* u64: or TDMA_NO_QUOTA */
	TDMA_A_OWN_QUOTA,		/* flag: the quota is not the pool's default */
	TDMA_A_CHARGED_BYTES,		/* u64: the usage that counts against it */

	TDMA_A_OFFSET,			/* u64: bytes into the pool */
	TDMA_A_LENGTH,			/* u64: bytes */
	TDMA_A_ALIGN,			/* u64: bytes */
	TDMA_A_STATE,			/* u32: enum tdma_extent_state */

	TDMA_A_SEQUENCE,		/* u64: counts events from 1, over all pools */
	TDMA_A_TIME_NS,			/* u64: CLOCK_REALTIME */
	TDMA_A_EVENT,			/* u32: enum tdma_event_type */
	TDMA_A_LOST,			/* u64: events of any user dropped before this one */
	TDMA_A_ERROR,			/* u32: ENOMEM, ENOSPC, EDQUOT or EBUSY, as in ioctl.h */
	TDMA_A_WAITED_MS,		/* u64: present if the request had a timeout */

	TDMA_A_OPENER_GONE,		/* flag: it has exited; another process has the client */

	TDMA_A_FILE_BYTES,		/* u64: as in sysfs */
	TDMA_A_DEVICE,			/* u32: a file's st_dev */
	TDMA_A_INODE,			/* u64: its st_ino */
	TDMA_A_ANONYMOUS,		/* flag: it is on no mount, and never had a name */
	TDMA_A_DELETED,			/* flag: it is not anonymous, but has no name now */

	TDMA_A_LAYOUT,			/* u32: enum tdma_layout, in ioctl.h */
	TDMA_A_SIZE_BYTES,		/* u64: the size that was set; a scattered pool keeps it */
	TDMA_A_MAX_BYTES,		/* u64: the most that the pool can ever hold */
	TDMA_A_BELOW,			/* u64: the physical address that it ends below */
	TDMA_A_SET_ASIDE,		/* flag: it was made with base= */
	TDMA_A_MOUNTS,			/* u32: the number of tdmafs filesystems over it */
	TDMA_A_EXPORTS,			/* u32: the number of its dma-bufs */
	TDMA_A_MESSAGE,			/* string: one line, for a person */

	TDMA_A_CGROUP_FD,		/* s32: the sender's descriptor of a cgroup2 directory */
	TDMA_A_CGROUP_ID,		/* u64: the st_ino of the cgroup that is charged */
	TDMA_A_CGROUP,			/* string: its path, as for TDMA_IOC_QUOTA */
	TDMA_A_QUOTA_CGROUP_ID,		/* u64: the cgroup whose quota refused a request */
	TDMA_A_QUOTA_CGROUP,		/* string: its path */
	TDMA_A_CGROUP_CHARGED_BYTES,	/* u64: its usage, in all pools */
	TDMA_A_CGROUP_QUOTA_BYTES,	/* u64: its quota */

	__TDMA_A_COUNT,
	TDMA_A_MAX = __TDMA_A_COUNT - 1
};

/* An unprivileged reader sees another user's idle memory as used. */
enum tdma_extent_state {
	TDMA_EXTENT_FREE,
	TDMA_EXTENT_USED,
	TDMA_EXTENT_IDLE,
	TDMA_EXTENT_EXPORTED,
	TDMA_EXTENT_QUARANTINED,
	TDMA_EXTENT_RETIRED,
	TDMA_EXTENT_ABSENT,		/* offsets below MAX_BYTES that have no memory now */
};

/**
 * enum tdma_event_type - What happened.
 * @TDMA_EVENT_ALLOC_FAILED: a request without the TRY or QUIET flag was refused
 * @TDMA_EVENT_MEMORY_LOW: less than 1/8 of the pool is free or idle. It is
 *	logged again only after the pool has recovered to 1/4. Every reader sees it.
 *	A scattered pool's room to grow counts as free.
 * @TDMA_EVENT_QUARANTINE: a run is still pinned, 5 seconds after it was freed
 */
enum tdma_event_type {
	TDMA_EVENT_ALLOC_FAILED,
	TDMA_EVENT_MEMORY_LOW,
	TDMA_EVENT_QUARANTINE,
};

#endif /* _UAPI_TDMA_NETLINK_H */
