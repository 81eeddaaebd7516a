/* SPDX-License-Identifier: GPL-2.0-only */
/* The usage and quotas of cgroups, over all pools together. */
#ifndef TDMA_CGROUP_H
#define TDMA_CGROUP_H

#include <linux/kernfs.h>
#include <linux/list.h>

struct cgroup;
struct tdma_cgroup;

/**
 * struct tdma_member - An account's place in the tree. Only cgroup.c uses its fields.
 * @cgroup: where it is charged. This moves up when that cgroup is removed.
 * @link: in that cgroup's members
 */
struct tdma_member {
	struct tdma_cgroup *cgroup;
	struct list_head link;
};

/**
 * struct tdma_quota - A snapshot of a quota.
 * @cgroup: the cgroup's directory, or NULL for a user's quota. It has a reference, for
 *	kernfs_put(), which keeps its id and path but not the cgroup.
 * @bytes: the limit, or TDMA_NO_QUOTA
 * @charged_bytes: what counts against it
 */
struct tdma_quota {
	struct kernfs_node *cgroup;
	u64 bytes;
	u64 charged_bytes;
};

/* These may sleep. */
int tdma_member_join(struct tdma_member *member, const struct tdma_member *like);
int tdma_cgroups_set_quota(int fd, u64 bytes);
bool tdma_cgroups_read_next(unsigned long *id, bool only_own, struct tdma_quota *quota);
void tdma_cgroups_destroy(void);

/* These take only a spinlock, so that they are safe when the system reclaims memory. */
void tdma_member_leave(struct tdma_member *member);
bool tdma_member_try_charge(struct tdma_member *member, u64 count, u32 credit);
void tdma_member_uncharge(struct tdma_member *member, u64 count);
bool tdma_member_has_room(const struct tdma_member *member, u64 count, u32 credit);
void tdma_member_read_quota(const struct tdma_member *member, u64 count, u32 credit,
			    struct tdma_quota *quota);
u64 tdma_member_smallest_quota(const struct tdma_member *member);
bool tdma_member_is_within(const struct tdma_member *member, const struct kernfs_node *cgroup);
struct kernfs_node *tdma_member_get_cgroup(const struct tdma_member *member);

/* Whether @count more granules, less @credit, would exceed the quota. */
bool tdma_quota_exceeded(const struct tdma_quota *quota, u64 count, u32 credit);

#endif /* TDMA_CGROUP_H */
