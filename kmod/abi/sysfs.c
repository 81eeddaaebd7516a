// SPDX-License-Identifier: GPL-2.0-only
/* The files in /sys/class/tdma/tdmaN/. Documentation/ABI/ describes each. */
#include <linux/capability.h>
#include <linux/device.h>
#include <tdma/size.h>

#include "abi/sysfs.h"
#include "core/holder.h"
#include "core/user.h"
#include "mem/params.h"

/* The attribute's @var is the offset of its counter in struct tdma_pool_stats. */
static ssize_t tdma_stat_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	size_t offset = (size_t)container_of(attr, struct dev_ext_attribute, attr)->var;
	struct tdma_pool *pool = dev_get_drvdata(dev);
	struct tdma_pool_stats stats;

	mutex_lock(&pool->lock);
	if (offset == offsetof(struct tdma_pool_stats, idle_bytes))
		tdma_holders_count_idle(pool);
	tdma_pool_read_stats(pool, &stats);
	mutex_unlock(&pool->lock);
	return sysfs_emit(buf, "%llu\n", *(u64 *)((void *)&stats + offset));
}

#define TDMA_STAT_ATTR(field)						\
	static struct dev_ext_attribute dev_attr_##field = {		\
		.attr.attr = { .name = #field, .mode = 0444 },		\
		.attr.show = tdma_stat_show,				\
		.var = (void *)offsetof(struct tdma_pool_stats, field),	\
	}

TDMA_STAT_ATTR(total_bytes);
TDMA_STAT_ATTR(size_bytes);
TDMA_STAT_ATTR(max_bytes);
TDMA_STAT_ATTR(free_bytes);
TDMA_STAT_ATTR(dirty_bytes);
TDMA_STAT_ATTR(used_bytes);
TDMA_STAT_ATTR(idle_bytes);
TDMA_STAT_ATTR(file_bytes);
TDMA_STAT_ATTR(exported_bytes);
TDMA_STAT_ATTR(quarantined_bytes);
TDMA_STAT_ATTR(retired_bytes);
TDMA_STAT_ATTR(largest_free_bytes);
TDMA_STAT_ATTR(peak_used_bytes);
TDMA_STAT_ATTR(allocations);
TDMA_STAT_ATTR(failures);
TDMA_STAT_ATTR(clients);

static ssize_t free_blocks_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct tdma_pool *pool = dev_get_drvdata(dev);
	/* A scattered pool's other buddy has its absent slots too. */
	const struct tdma_buddy *free = tdma_pool_scattered(pool) ? &pool->preferred : &pool->buddy;
	int last = ilog2(pool->nr_slots);
	u32 blocks[TDMA_BUDDY_ORDERS] = {};
	int order, length = 0;
	u32 slot;

	mutex_lock(&pool->lock);
	for (slot = 0; slot < pool->end; slot += TDMA_READ_BATCH) {
		tdma_pool_breathe(pool, slot, TDMA_READ_BATCH);
		tdma_buddy_count_blocks(free, slot, TDMA_READ_BATCH, blocks);
	}
	mutex_unlock(&pool->lock);

	for (order = 0; order <= last; order++)
		length += sysfs_emit_at(buf, length, "%u%c", blocks[order],
					order == last ? '\n' : ' ');
	return length;
}
static DEVICE_ATTR_RO(free_blocks);

static ssize_t layout_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct tdma_pool *pool = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%s\n", tdma_layout_name(pool->region.layout));
}
static DEVICE_ATTR_RO(layout);

static ssize_t numa_node_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct tdma_pool *pool = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%d\n", pool->region.node);
}
static DEVICE_ATTR_RO(numa_node);

static ssize_t quota_bytes_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct tdma_pool *pool = dev_get_drvdata(dev);
	u64 quota;

	mutex_lock(&pool->lock);
	quota = pool->default_quota;
	mutex_unlock(&pool->lock);
	return quota == TDMA_NO_QUOTA ? sysfs_emit(buf, "max\n") : sysfs_emit(buf, "%llu\n", quota);
}

static ssize_t quota_bytes_store(struct device *dev, struct device_attribute *attr,
				 const char *buf, size_t count)
{
	struct tdma_pool *pool = dev_get_drvdata(dev);
	u64 quota = TDMA_NO_QUOTA;
	int err;

	if (strlen(buf) != count)
		return -EINVAL;
	err = sysfs_streq(buf, "max") ? 0 : tdma_parse_size(buf, &quota);
	if (err)
		return err;

	mutex_lock(&pool->lock);
	tdma_users_set_default_quota(pool, quota);
	mutex_unlock(&pool->lock);
	return count;
}
static DEVICE_ATTR_RW(quota_bytes);

static ssize_t unprivileged_phys_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct tdma_pool *pool = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%d\n", READ_ONCE(pool->unprivileged_phys));
}

static ssize_t unprivileged_phys_store(struct device *dev, struct device_attribute *attr,
				       const char *buf, size_t count)
{
	struct tdma_pool *pool = dev_get_drvdata(dev);
	bool allowed;

	/* Only someone who may see physical addresses may let others see them. */
	if (!capable(CAP_SYS_RAWIO))
		return -EPERM;
	if (kstrtobool(buf, &allowed))
		return -EINVAL;
	WRITE_ONCE(pool->unprivileged_phys, allowed);
	return count;
}
static DEVICE_ATTR_RW(unprivileged_phys);

static struct attribute *tdma_sysfs_attrs[] = {
	&dev_attr_total_bytes.attr.attr,
	&dev_attr_size_bytes.attr.attr,
	&dev_attr_max_bytes.attr.attr,
	&dev_attr_free_bytes.attr.attr,
	&dev_attr_dirty_bytes.attr.attr,
	&dev_attr_used_bytes.attr.attr,
	&dev_attr_idle_bytes.attr.attr,
	&dev_attr_file_bytes.attr.attr,
	&dev_attr_exported_bytes.attr.attr,
	&dev_attr_quarantined_bytes.attr.attr,
	&dev_attr_retired_bytes.attr.attr,
	&dev_attr_largest_free_bytes.attr.attr,
	&dev_attr_peak_used_bytes.attr.attr,
	&dev_attr_allocations.attr.attr,
	&dev_attr_failures.attr.attr,
	&dev_attr_clients.attr.attr,
	&dev_attr_free_blocks.attr,
	&dev_attr_layout.attr,
	&dev_attr_numa_node.attr,
	&dev_attr_quota_bytes.attr,
	&dev_attr_unprivileged_phys.attr,
	NULL,
};

static const struct attribute_group tdma_sysfs_group = {
	.attrs = tdma_sysfs_attrs,
};

const struct attribute_group *tdma_sysfs_groups[] = {
	&tdma_sysfs_group,
	NULL,
};
