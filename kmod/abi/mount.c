// SPDX-License-Identifier: GPL-2.0-only
/*
 * tdmafs, the filesystem over one pool: its options and its superblock. Each mount is a new,
 * empty filesystem. dir.c has its tree, and file_ops.c its regular files.
 */
#include <linux/cred.h>
#include <linux/fs_context.h>
#include <linux/fs_parser.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/statfs.h>
#include <tdma/size.h>

#include "abi/dir.h"
#include "abi/mount.h"
#include "compat.h"
#include "core/holder.h"
#include "core/pool_list.h"

#define TDMA_DEFAULT_MODE	0770

/* By default a mount has this many inodes, and one more for each slot of its pool. */
#define TDMA_SPARE_INODES	8192

enum tdma_option {
	TDMA_OPT_POOL,
	TDMA_OPT_SIZE,
	TDMA_OPT_NR_INODES,
	TDMA_OPT_UID,
	TDMA_OPT_GID,
	TDMA_OPT_MODE,
};

static const struct fs_parameter_spec tdma_parameters[] = {
	fsparam_u32("pool", TDMA_OPT_POOL),
	fsparam_string("size", TDMA_OPT_SIZE),
	fsparam_string("nr_inodes", TDMA_OPT_NR_INODES),
	fsparam_u32("uid", TDMA_OPT_UID),
	fsparam_u32("gid", TDMA_OPT_GID),
	fsparam_u32oct("mode", TDMA_OPT_MODE),
	{}
};

/* What a mount or a remount asks for. @given has the bit of each enum tdma_option in it. */
struct tdma_options {
	unsigned int given;
	u32 pool_id;
	u64 size;
	bool size_is_percent;
	u64 nr_inodes;
	kuid_t uid;
	kgid_t gid;
	umode_t mode;
};

static int tdma_parse_size_option(struct tdma_options *options, char *text)
{
	char *percent = strchr(text, '%');
	u16 number;

	options->size_is_percent = percent;
	if (!percent)
		return tdma_parse_size(text, &options->size);
	if (percent[1])
		return -EINVAL;
	*percent = '\0';
	if (kstrtou16(text, 10, &number))
		return -EINVAL;
	options->size = number;
	return 0;
}

static int tdma_parse_param(struct fs_context *context, struct fs_parameter *param)
{
	struct tdma_options *options = context->fs_private;
	struct fs_parse_result result;
	int option = fs_parse(context, tdma_parameters, param, &result);

	if (option < 0)
		return option;
	options->given |= BIT(option);

	switch (option) {
	case TDMA_OPT_POOL:
		options->pool_id = result.uint_32;
		break;
	case TDMA_OPT_SIZE:
		if (tdma_parse_size_option(options, param->string))
			return invalfc(context, "bad size; " TDMA_SIZE_HINT ", or a percentage");
		break;
	case TDMA_OPT_NR_INODES:
		if (tdma_parse_size(param->string, &options->nr_inodes))
			return invalfc(context, "bad nr_inodes; use a number, as in 1000 or 64k");
		break;
	case TDMA_OPT_UID:
		options->uid = make_kuid(current_user_ns(), result.uint_32);
		if (!uid_valid(options->uid))
			return invalfc(context, "uid=%u is not valid", result.uint_32);
		break;
	case TDMA_OPT_GID:
		options->gid = make_kgid(current_user_ns(), result.uint_32);
		if (!gid_valid(options->gid))
			return invalfc(context, "gid=%u is not valid", result.uint_32);
		break;
	case TDMA_OPT_MODE:
		options->mode = result.uint_32 & S_IALLUGO;
		break;
	}
	return 0;
}

/* Rounds up. A percentage is of the pool, and 0 means no limit. */
static u64 tdma_size_in_granules(const struct tdma_options *options, const struct tdma_pool *pool)
{
	if (options->size_is_percent)
		return DIV_ROUND_UP(options->size * tdma_pool_limit(pool), 100);
	return tdma_granules_for(min_t(u64, options->size, MAX_LFS_FILESIZE));
}

static u64 tdma_default_inodes(const struct tdma_pool *pool)
{
	return TDMA_SPARE_INODES + pool->nr_slots;
}

/* A block is a granule. Idle granules are available, because a file can reclaim them. */
static int tdma_statfs(struct dentry *dentry, struct kstatfs *stat)
{
	struct tdma_super *super = dentry->d_sb->s_fs_info;
	struct tdma_pool *pool = super->pool;
	u64 used, max;

	simple_statfs(dentry, stat);
	stat->f_bsize = TDMA_GRANULE_SIZE;
	mutex_lock(&pool->lock);
	tdma_holders_count_idle(pool);
	stat->f_blocks = tdma_pool_limit(pool);
	stat->f_bfree = min(tdma_pool_available(pool) + pool->idle, tdma_pool_limit(pool));
	mutex_unlock(&pool->lock);

	tdma_limit_read(&super->granules, &used, &max);
	if (max) {
		stat->f_blocks = min(stat->f_blocks, max);
		stat->f_bfree = min(stat->f_bfree, max - used);
	}
	stat->f_bavail = stat->f_bfree;

	tdma_limit_read(&super->inodes, &used, &max);
	stat->f_files = max;
	stat->f_ffree = max ? max - used : 0;
	return 0;
}

static int tdma_show_options(struct seq_file *out, struct dentry *root)
{
	struct tdma_super *super = root->d_sb->s_fs_info;
	u64 used, max;

	seq_printf(out, ",pool=%u", super->pool->id);
	tdma_limit_read(&super->granules, &used, &max);
	if (max)
		seq_printf(out, ",size=%lluk", tdma_bytes(max) / SZ_1K);
	tdma_limit_read(&super->inodes, &used, &max);
	if (max != tdma_default_inodes(super->pool))
		seq_printf(out, ",nr_inodes=%llu", max);
	if (super->mode != TDMA_DEFAULT_MODE)
		seq_printf(out, ",mode=%03o", super->mode);
	if (!uid_eq(super->uid, GLOBAL_ROOT_UID))
		seq_printf(out, ",uid=%u", from_kuid_munged(&init_user_ns, super->uid));
	if (!gid_eq(super->gid, GLOBAL_ROOT_GID))
		seq_printf(out, ",gid=%u", from_kgid_munged(&init_user_ns, super->gid));
	return 0;
}

static const struct super_operations tdma_super_ops = {
	.statfs = tdma_statfs,
	.evict_inode = tdma_fs_evict_inode,
	.show_options = tdma_show_options,
};

/* Get a pool for a new mount, which keeps it from being destroyed. Returns NULL if it is gone. */
static struct tdma_pool *tdma_hold_pool(u32 id)
{
	struct tdma_pool *pool = tdma_pools_get_by_id(id);
	bool held;

	if (!pool)
		return NULL;
	mutex_lock(&pool->lock);
	held = !pool->dying;
	pool->nr_mounts += held;
	mutex_unlock(&pool->lock);
	if (!held)
		tdma_pool_put(pool);
	return held ? pool : NULL;
}

static void tdma_release_pool(struct tdma_pool *pool)
{
	mutex_lock(&pool->lock);
	pool->nr_mounts--;
	mutex_unlock(&pool->lock);
	tdma_pool_put(pool);
}

static struct tdma_super *tdma_super_create(struct fs_context *context)
{
	const struct tdma_options *options = context->fs_private;
	struct tdma_pool *pool = tdma_hold_pool(options->pool_id);
	struct tdma_super *super;

	if (!pool)
		return ERR_PTR(invalfc(context, "there is no pool %u; see /sys/class/tdma",
				       options->pool_id));
	super = kzalloc(sizeof(*super), GFP_KERNEL);
	if (!super) {
		tdma_release_pool(pool);
		return ERR_PTR(-ENOMEM);
	}
	super->pool = pool;
	super->uid = options->uid;
	super->gid = options->gid;
	super->mode = options->mode;
	tdma_limit_init(&super->granules, tdma_size_in_granules(options, pool));
	tdma_limit_init(&super->inodes, options->given & BIT(TDMA_OPT_NR_INODES) ?
					options->nr_inodes : tdma_default_inodes(pool));
	return super;
}

/* After a failure here too, tdma_kill_super() undoes what was done. */
static int tdma_fill_super(struct super_block *sb, struct fs_context *context)
{
	struct tdma_super *super = tdma_super_create(context);
	struct inode *root;

	if (IS_ERR(super))
		return PTR_ERR(super);
	sb->s_fs_info = super;
	sb->s_op = &tdma_super_ops;
	sb->s_magic = TDMAFS_MAGIC;
	sb->s_maxbytes = MAX_LFS_FILESIZE;
	sb->s_blocksize = PAGE_SIZE;
	sb->s_blocksize_bits = PAGE_SHIFT;
	sb->s_time_gran = 1;
	/*
	 * Let nothing stack on it. Reclaiming a stacked dentry could evict a file, which needs
	 * the pool's lock, from an allocation that is made under that lock.
	 */
	sb->s_stack_depth = FILESYSTEM_MAX_STACK_DEPTH;

	root = tdma_fs_new_inode(sb, NULL, S_IFDIR | super->mode, 0);
	if (IS_ERR(root))
		return PTR_ERR(root);
	root->i_uid = super->uid;
	root->i_gid = super->gid;
	sb->s_root = d_make_root(root);
	return sb->s_root ? 0 : -ENOMEM;
}

static void tdma_kill_super(struct super_block *sb)
{
	struct tdma_super *super = sb->s_fs_info;

	tdma_kill_persistent_super(sb);
	if (super)
		tdma_release_pool(super->pool);
	kfree(super);
}

static int tdma_get_tree(struct fs_context *context)
{
	return get_tree_nodev(context, tdma_fill_super);
}

/* As on tmpfs, a remount changes the two limits, and ignores uid=, gid= and mode=. */
static int tdma_reconfigure(struct fs_context *context)
{
	const struct tdma_options *options = context->fs_private;
	struct tdma_super *super = context->root->d_sb->s_fs_info;
	u64 used, old_inodes;

	if ((options->given & BIT(TDMA_OPT_POOL)) && options->pool_id != super->pool->id)
		return invalfc(context, "a remount cannot change the pool");

	tdma_limit_read(&super->inodes, &used, &old_inodes);
	if ((options->given & BIT(TDMA_OPT_NR_INODES)) &&
	    !tdma_limit_set(&super->inodes, options->nr_inodes))
		return invalfc(context, "more than nr_inodes are in use");
	if ((options->given & BIT(TDMA_OPT_SIZE)) &&
	    !tdma_limit_set(&super->granules, tdma_size_in_granules(options, super->pool))) {
		tdma_limit_set(&super->inodes, old_inodes);
		return invalfc(context, "more than that size is in use");
	}
	return 0;
}

static void tdma_free_context(struct fs_context *context)
{
	kfree(context->fs_private);
}

static const struct fs_context_operations tdma_context_ops = {
	.parse_param = tdma_parse_param,
	.get_tree = tdma_get_tree,
	.reconfigure = tdma_reconfigure,
	.free = tdma_free_context,
};

static int tdma_init_context(struct fs_context *context)
{
	struct tdma_options *options = kzalloc(sizeof(*options), GFP_KERNEL);

	if (!options)
		return -ENOMEM;
	options->uid = current_fsuid();
	options->gid = current_fsgid();
	options->mode = TDMA_DEFAULT_MODE;
	context->fs_private = options;
	context->ops = &tdma_context_ops;
	context->global = true;
	return 0;
}

/* Without FS_USERNS_MOUNT, mounting needs CAP_SYS_ADMIN in the initial user namespace. */
static struct file_system_type tdma_fs_type = {
	.owner = THIS_MODULE,
	.name = "tdmafs",
	.init_fs_context = tdma_init_context,
	.parameters = tdma_parameters,
	.kill_sb = tdma_kill_super,
};
MODULE_ALIAS_FS("tdmafs");

int tdma_fs_register(void)
{
	return register_filesystem(&tdma_fs_type);
}

void tdma_fs_unregister(void)
{
	unregister_filesystem(&tdma_fs_type);
}
