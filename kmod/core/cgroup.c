// SPDX-License-Identifier: GPL-2.0-only
/*
 * A module cannot be a cgroup controller, so this is a tree of its own that mirrors part
 * of the cgroup2 hierarchy: each cgroup that has a member or a quota, and its ancestors.
 * A member is an account. What it is charged counts in its cgroup and in every ancestor.
 *
 * The kernel does not tell us when a cgroup is removed, but each entry has a reference
 * to its cgroup and can look. So a removed cgroup's quota ends at once, and its members
 * are shown as its nearest living ancestor's. Within a second or two, a worker moves them
 * there and drops the reference. No count changes, since the ancestor had them all along.
 */
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "compat.h"
#include "core/cgroup.h"
#include "core/pool.h"

#define TDMA_PRUNE_INTERVAL	HZ

/**
 * struct tdma_cgroup - One entry of the tree.
 * @cgroup: the kernel's, with a reference
 * @dir: its directory, whose id is the cgroup's
 * @parent: NULL for the root
 * @nr_children: the number of entries whose parent this is
 * @members: the accounts that are charged here first
 * @charged: in granules, for the members of this entry and of all below it
 * @quota: in bytes, or TDMA_NO_QUOTA
 *
 * Invariants:
 *   tdma_cgroups[dir->id] == this entry
 *   charged <= parent->charged
 *   no members and no children  =>  charged == 0
 */
struct tdma_cgroup {
	struct cgroup *cgroup;
	struct kernfs_node *dir;
	struct tdma_cgroup *parent;
	u32 nr_children;
	struct list_head members;
	u64 charged;
	u64 quota;
};

/* Protects the shape of the tree. Entries are added and freed only under it. */
static DEFINE_MUTEX(tdma_cgroups_mutex);
static DEFINE_XARRAY(tdma_cgroups);
static u32 tdma_nr_cgroups;

/* Protects each entry's members, charge and quota, and each member's cgroup. */
static DEFINE_SPINLOCK(tdma_charge_lock);

static void tdma_prune_worker(struct work_struct *work);
static DECLARE_DELAYED_WORK(tdma_prune_work, tdma_prune_worker);

static struct tdma_cgroup *tdma_cgroup_create(struct cgroup *cgroup, struct tdma_cgroup *parent)
{
	struct tdma_cgroup *entry = kzalloc(sizeof(*entry), TDMA_LOCKED_GFP);

	if (!entry)
		return ERR_PTR(-ENOMEM);
	entry->cgroup = cgroup;
	entry->dir = tdma_cgroup_dir(cgroup);
	entry->parent = parent;
	entry->quota = TDMA_NO_QUOTA;
	INIT_LIST_HEAD(&entry->members);
	if (xa_insert(&tdma_cgroups, entry->dir->id, entry, TDMA_LOCKED_GFP)) {
		kfree(entry);
		return ERR_PTR(-ENOMEM);
	}
	cgroup_get(cgroup);
	if (parent)
		parent->nr_children++;
	tdma_nr_cgroups++;
	queue_delayed_work(system_dfl_wq, &tdma_prune_work, TDMA_PRUNE_INTERVAL);
	return entry;
}

static void tdma_cgroup_free(struct tdma_cgroup *entry)
{
	WARN_ON_ONCE(!list_empty(&entry->members));

	xa_erase(&tdma_cgroups, entry->dir->id);
	tdma_nr_cgroups--;
	cgroup_put(entry->cgroup);
	kfree(entry);
}

/*
 * Find the entry for @cgroup, and add what is missing on the way down to it. If that is too
 * deep, or the tree has @max_entries, return the nearest ancestor's. No quota lies between.
 */
static struct tdma_cgroup *tdma_cgroup_find_or_add(struct cgroup *cgroup, u32 max_entries)
{
	struct tdma_cgroup *entry = NULL;
	struct cgroup *next;
	int level;

	lockdep_assert_held(&tdma_cgroups_mutex);

	for (level = 0; level <= TDMA_MAX_CGROUP_DEPTH; level++) {
		struct tdma_cgroup *found;

		next = cgroup_ancestor(cgroup, level);
		if (!next)
			break;
		found = xa_load(&tdma_cgroups, cgroup_id(next));
		if (!found && tdma_nr_cgroups >= max_entries)
			break;
		entry = found ?: tdma_cgroup_create(next, entry);
		if (IS_ERR(entry))
			break;
	}
	return entry;
}

/* Move a removed cgroup's members to its parent. Returns whether the entry can be freed. */
static bool tdma_cgroup_vacate(struct tdma_cgroup *entry)
{
	bool removed = tdma_cgroup_removed(entry->cgroup);
	struct tdma_member *member;
	bool unused;

	spin_lock(&tdma_charge_lock);
	while (removed && !list_empty(&entry->members)) {
		member = list_first_entry(&entry->members, struct tdma_member, link);
		member->cgroup = entry->parent;
		list_move(&member->link, &entry->parent->members);
		cond_resched_lock(&tdma_charge_lock);
	}
	unused = list_empty(&entry->members) && (removed || entry->quota == TDMA_NO_QUOTA);
	VM_WARN_ON_ONCE(unused && !removed && entry->charged);
	VM_WARN_ON_ONCE(entry->parent && entry->charged > entry->parent->charged);
	spin_unlock(&tdma_charge_lock);
	return unused;
}

static void tdma_cgroup_prune(struct tdma_cgroup *entry)
{
	while (entry && !entry->nr_children && tdma_cgroup_vacate(entry)) {
		struct tdma_cgroup *parent = entry->parent;

		if (parent)
			parent->nr_children--;
		tdma_cgroup_free(entry);
		entry = parent;
	}
}

/* The mutex is dropped for each entry, since an open() waits for it under its pool's lock. */
static void tdma_prune_worker(struct work_struct *work)
{
	struct tdma_cgroup *entry;
	unsigned long id = 0;

	do {
		mutex_lock(&tdma_cgroups_mutex);
		entry = xa_find_after(&tdma_cgroups, &id, ULONG_MAX, XA_PRESENT);
		if (entry)
			tdma_cgroup_prune(entry);
		else if (tdma_nr_cgroups)
			queue_delayed_work(system_dfl_wq, &tdma_prune_work, TDMA_PRUNE_INTERVAL);
		mutex_unlock(&tdma_cgroups_mutex);
		cond_resched();
	} while (entry);
}

/* No member is left. */
void tdma_cgroups_destroy(void)
{
	struct tdma_cgroup *entry;
	unsigned long id;

	cancel_delayed_work_sync(&tdma_prune_work);
	xa_for_each(&tdma_cgroups, id, entry)
		tdma_cgroup_free(entry);
}

/* Join the cgroup that @like is in, or with NULL, the current task's. */
int tdma_member_join(struct tdma_member *member, const struct tdma_member *like)
{
	struct cgroup *cgroup = tdma_cgroup_get_current();
	struct tdma_cgroup *entry;

	mutex_lock(&tdma_cgroups_mutex);
	entry = like ? like->cgroup : tdma_cgroup_find_or_add(cgroup, TDMA_MAX_CGROUPS);
	if (!IS_ERR_OR_NULL(entry)) {
		spin_lock(&tdma_charge_lock);
		member->cgroup = entry;
		list_add(&member->link, &entry->members);
		spin_unlock(&tdma_charge_lock);
	}
	mutex_unlock(&tdma_cgroups_mutex);
	cgroup_put(cgroup);
	return PTR_ERR_OR_ZERO(entry);
}

/* It must have no charge. In a kernel without cgroups it never joined one. */
void tdma_member_leave(struct tdma_member *member)
{
	spin_lock(&tdma_charge_lock);
	if (member->cgroup)
		list_del(&member->link);
	spin_unlock(&tdma_charge_lock);
}

static u64 tdma_cgroup_quota(const struct tdma_cgroup *entry)
{
	lockdep_assert_held(&tdma_charge_lock);

	if (entry->quota == TDMA_NO_QUOTA || tdma_cgroup_removed(entry->cgroup))
		return TDMA_NO_QUOTA;
	return entry->quota;
}

static void tdma_cgroup_read(const struct tdma_cgroup *entry, struct tdma_quota *quota)
{
	kernfs_get(entry->dir);
	*quota = (struct tdma_quota){ entry->dir, tdma_cgroup_quota(entry),
				      tdma_bytes(entry->charged) };
}

/* In granules, since a request may be so large that its bytes would wrap. */
static bool tdma_exceeds(u64 quota, u64 charged, u64 count, u32 credit)
{
	return quota != TDMA_NO_QUOTA && charged - credit + count > quota >> TDMA_GRANULE_SHIFT;
}

bool tdma_quota_exceeded(const struct tdma_quota *quota, u64 count, u32 credit)
{
	u64 charged = quota->charged_bytes >> TDMA_GRANULE_SHIFT;

	return tdma_exceeds(quota->bytes, charged, count, credit);
}

static struct tdma_cgroup *tdma_innermost_exceeded(const struct tdma_member *member, u64 count,
						   u32 credit)
{
	struct tdma_cgroup *entry;

	for (entry = member->cgroup; entry; entry = entry->parent)
		if (tdma_exceeds(tdma_cgroup_quota(entry), entry->charged, count, credit))
			break;
	return entry;
}

/* Of the entries that have a quota, the one with the least room. None may be over it. */
static struct tdma_cgroup *tdma_tightest(const struct tdma_member *member)
{
	struct tdma_cgroup *entry, *tightest = NULL;
	u64 least = U64_MAX;

	for (entry = member->cgroup; entry; entry = entry->parent) {
		u64 quota = tdma_cgroup_quota(entry);

		if (quota != TDMA_NO_QUOTA && quota - tdma_bytes(entry->charged) < least) {
			least = quota - tdma_bytes(entry->charged);
			tightest = entry;
		}
	}
	return tightest;
}

/* Charge @count granules, unless they would exceed a quota even after @credit have gone. */
bool tdma_member_try_charge(struct tdma_member *member, u64 count, u32 credit)
{
	struct tdma_cgroup *entry;
	bool fits;

	spin_lock(&tdma_charge_lock);
	fits = !tdma_innermost_exceeded(member, count, credit);
	if (fits)
		for (entry = member->cgroup; entry; entry = entry->parent)
			entry->charged += count;
	spin_unlock(&tdma_charge_lock);
	return fits;
}

void tdma_member_uncharge(struct tdma_member *member, u64 count)
{
	struct tdma_cgroup *entry;

	spin_lock(&tdma_charge_lock);
	for (entry = member->cgroup; entry; entry = entry->parent) {
		VM_WARN_ON_ONCE(entry->charged < count);
		entry->charged -= count;
	}
	spin_unlock(&tdma_charge_lock);
}

/* Only a hint: another pool can take the room at any time. */
bool tdma_member_has_room(const struct tdma_member *member, u64 count, u32 credit)
{
	bool fits;

	spin_lock(&tdma_charge_lock);
	fits = !tdma_innermost_exceeded(member, count, credit);
	spin_unlock(&tdma_charge_lock);
	return fits;
}

/* Read the innermost quota that @count more would exceed, or else the one with least room. */
void tdma_member_read_quota(const struct tdma_member *member, u64 count, u32 credit,
			    struct tdma_quota *quota)
{
	struct tdma_cgroup *entry;

	*quota = (struct tdma_quota){ .bytes = TDMA_NO_QUOTA };
	spin_lock(&tdma_charge_lock);
	entry = tdma_innermost_exceeded(member, count, credit) ?: tdma_tightest(member);
	if (entry)
		tdma_cgroup_read(entry, quota);
	spin_unlock(&tdma_charge_lock);
}

u64 tdma_member_smallest_quota(const struct tdma_member *member)
{
	u64 smallest = TDMA_NO_QUOTA;
	struct tdma_cgroup *entry;

	spin_lock(&tdma_charge_lock);
	for (entry = member->cgroup; entry; entry = entry->parent)
		smallest = min(smallest, tdma_cgroup_quota(entry));
	spin_unlock(&tdma_charge_lock);
	return smallest;
}

/* Whether its charges count in @cgroup. */
bool tdma_member_is_within(const struct tdma_member *member, const struct kernfs_node *cgroup)
{
	struct tdma_cgroup *entry;

	spin_lock(&tdma_charge_lock);
	for (entry = member->cgroup; entry; entry = entry->parent)
		if (entry->dir == cgroup)
			break;
	spin_unlock(&tdma_charge_lock);
	return entry;
}

/* Get the directory of its nearest living cgroup, for kernfs_put(). NULL without cgroups. */
struct kernfs_node *tdma_member_get_cgroup(const struct tdma_member *member)
{
	struct kernfs_node *dir = NULL;
	struct tdma_cgroup *entry;

	spin_lock(&tdma_charge_lock);
	for (entry = member->cgroup; entry; entry = entry->parent) {
		if (!tdma_cgroup_removed(entry->cgroup)) {
			dir = entry->dir;
			kernfs_get(dir);
			break;
		}
	}
	spin_unlock(&tdma_charge_lock);
	return dir;
}

/* Quotas have entries in reserve, so that no user can keep the operator from setting one. */
static int tdma_cgroup_set_quota(struct cgroup *cgroup, u64 bytes)
{
	u32 max_entries = bytes == TDMA_NO_QUOTA ? 0 : 2 * TDMA_MAX_CGROUPS;
	struct tdma_cgroup *entry;

	if (cgroup_ancestor(cgroup, TDMA_MAX_CGROUP_DEPTH + 1))
		return -ERANGE;
	entry = tdma_cgroup_find_or_add(cgroup, max_entries);
	if (IS_ERR(entry))
		return PTR_ERR(entry);
	if (!entry || entry->cgroup != cgroup)
		return bytes == TDMA_NO_QUOTA ? 0 : -ENOSPC;

	spin_lock(&tdma_charge_lock);
	entry->quota = bytes;
	spin_unlock(&tdma_charge_lock);
	return 0;
}

/* @fd is a cgroup2 directory. Lowering a quota frees no memory. Waiters poll, and see a rise. */
int tdma_cgroups_set_quota(int fd, u64 bytes)
{
	struct cgroup *cgroup = cgroup_get_from_fd(fd);
	int err;

	if (IS_ERR(cgroup))
		return PTR_ERR(cgroup);
	mutex_lock(&tdma_cgroups_mutex);
	err = tdma_cgroup_set_quota(cgroup, bytes);
	mutex_unlock(&tdma_cgroups_mutex);
	cgroup_put(cgroup);
	return err;
}

static bool tdma_cgroup_read_if_listed(struct tdma_cgroup *entry, struct tdma_quota *quota)
{
	bool listed;

	spin_lock(&tdma_charge_lock);
	listed = !tdma_cgroup_removed(entry->cgroup) &&
		 (entry->charged || entry->quota != TDMA_NO_QUOTA);
	if (listed)
		tdma_cgroup_read(entry, quota);
	spin_unlock(&tdma_charge_lock);
	return listed;
}

/*
 * Read the first living cgroup with memory or a quota whose id is at least *@id, and set
 * *@id to its. With @only_own, it must be the current task's or an ancestor of that.
 */
bool tdma_cgroups_read_next(unsigned long *id, bool only_own, struct tdma_quota *quota)
{
	struct cgroup *own = tdma_cgroup_get_current();
	struct tdma_cgroup *entry;
	bool found;

	for (;; ++*id) {
		mutex_lock(&tdma_cgroups_mutex);
		entry = xa_find(&tdma_cgroups, id, ULONG_MAX, XA_PRESENT);
		found = entry && (!only_own || cgroup_is_descendant(own, entry->cgroup)) &&
			tdma_cgroup_read_if_listed(entry, quota);
		mutex_unlock(&tdma_cgroups_mutex);
		if (found || !entry)
			break;
		cond_resched();
	}
	cgroup_put(own);
	return found;
}
