// SPDX-License-Identifier: GPL-2.0-only
/*
 * The inodes and directories of tdmafs. As in ramfs, the dentry cache is the only record
 * of the tree, and libfs does most of the work. This file adds the limit on inodes. Each
 * further link of an inode pins a dentry, and so counts as one too.
 */
#include <linux/cred.h>
#include <linux/slab.h>

#include "abi/dir.h"
#include "abi/file_ops.h"
#include "compat.h"

/* A path walk may read a link's target until an RCU grace period after its eviction. */
struct tdma_symlink {
	struct rcu_head rcu;
	char target[];
};

static const struct inode_operations tdma_dir_iops;

static struct tdma_limit *tdma_inode_limit(const struct inode *inode)
{
	struct tdma_super *super = inode->i_sb->s_fs_info;

	return &super->inodes;
}

static int tdma_init_by_type(struct inode *inode, dev_t device)
{
	struct tdma_super *super = inode->i_sb->s_fs_info;

	switch (inode->i_mode & S_IFMT) {
	case S_IFREG:
		return tdma_inode_make_regular(inode, super->pool, NULL, &super->granules, false);
	case S_IFDIR:
		inode->i_op = &tdma_dir_iops;
		inode->i_fop = &simple_dir_operations;
		inc_nlink(inode);	/* for "." */
		return 0;
	case S_IFLNK:
		inode->i_op = &simple_symlink_inode_operations;
		return 0;
	default:
		init_special_inode(inode, inode->i_mode, device);
		return 0;
	}
}

/* @dir is NULL for the root. */
struct inode *tdma_fs_new_inode(struct super_block *sb, const struct inode *dir, umode_t mode,
				dev_t device)
{
	struct tdma_super *super = sb->s_fs_info;
	int err = tdma_limit_charge(&super->inodes, 1);
	struct inode *inode;

	if (err)
		return ERR_PTR(err);
	inode = new_inode(sb);
	if (!inode) {
		tdma_limit_uncharge(&super->inodes, 1);
		return ERR_PTR(-ENOMEM);
	}

	/* From here its eviction undoes the charge. */
	inode->i_ino = get_next_ino();
	inode_init_owner(&nop_mnt_idmap, inode, dir, mode);
	simple_inode_init_ts(inode);
	err = tdma_init_by_type(inode, device);
	if (err) {
		iput(inode);
		return ERR_PTR(err);
	}
	return inode;
}

void tdma_fs_evict_inode(struct inode *inode)
{
	if (S_ISLNK(inode->i_mode) && inode->i_link) {
		struct tdma_symlink *link = container_of(inode->i_link, struct tdma_symlink,
							 target[0]);

		kfree_rcu(link, rcu);
	}
	tdma_inode_evict(inode);
	tdma_limit_uncharge(tdma_inode_limit(inode), 1);
}

/* The dentry takes over the caller's reference to @inode. */
static void tdma_dir_add(struct inode *dir, struct dentry *dentry, struct inode *inode)
{
	d_make_persistent(dentry, inode);
	inode_set_mtime_to_ts(dir, inode_set_ctime_current(dir));
}

static int tdma_dir_mknod(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
			  umode_t mode, dev_t device)
{
	struct inode *inode = tdma_fs_new_inode(dir->i_sb, dir, mode, device);

	if (IS_ERR(inode))
		return PTR_ERR(inode);
	tdma_dir_add(dir, dentry, inode);
	return 0;
}

static int tdma_dir_create(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
			   TDMA_CREATE_MODE)
{
	return tdma_dir_mknod(idmap, dir, dentry, mode | S_IFREG, 0);
}

static TDMA_MKDIR_TYPE tdma_dir_mkdir(struct mnt_idmap *idmap, struct inode *dir,
				      struct dentry *dentry, umode_t mode)
{
	int err = tdma_dir_mknod(idmap, dir, dentry, mode | S_IFDIR, 0);

	if (!err)
		inc_nlink(dir);
	return tdma_mkdir_result(err);
}

static int tdma_dir_symlink(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry,
			    const char *target)
{
	struct inode *inode = tdma_fs_new_inode(dir->i_sb, dir, S_IFLNK | 0777, 0);
	size_t length = strlen(target);
	struct tdma_symlink *link;

	if (IS_ERR(inode))
		return PTR_ERR(inode);
	link = kmalloc(struct_size(link, target, length + 1), GFP_KERNEL_ACCOUNT);
	if (!link) {
		iput(inode);
		return -ENOMEM;
	}
	inode->i_link = memcpy(link->target, target, length + 1);
	inode->i_size = length;
	tdma_dir_add(dir, dentry, inode);
	return 0;
}

static int tdma_dir_tmpfile(struct mnt_idmap *idmap, struct inode *dir, struct file *filp,
			    umode_t mode)
{
	struct inode *inode = tdma_fs_new_inode(dir->i_sb, dir, mode, 0);

	if (IS_ERR(inode))
		return PTR_ERR(inode);
	d_tmpfile(filp, inode);
	return finish_open_simple(filp, 0);
}

/* The first name of an O_TMPFILE file is covered by its inode's charge. */
static int tdma_dir_link(struct dentry *old, struct inode *dir, struct dentry *dentry)
{
	return tdma_limit_charge(tdma_inode_limit(dir), d_inode(old)->i_nlink ? 1 : 0) ?:
	       simple_link(old, dir, dentry);
}

/* Whether removing this name leaves its inode another. */
static bool tdma_is_further_link(const struct dentry *dentry)
{
	return d_really_is_positive(dentry) && !d_is_dir(dentry) && d_inode(dentry)->i_nlink > 1;
}

static int tdma_dir_unlink(struct inode *dir, struct dentry *dentry)
{
	if (tdma_is_further_link(dentry))
		tdma_limit_uncharge(tdma_inode_limit(dir), 1);
	return simple_unlink(dir, dentry);
}

static int tdma_dir_rename(struct mnt_idmap *idmap, struct inode *old_dir, struct dentry *old,
			   struct inode *new_dir, struct dentry *new, unsigned int flags)
{
	bool drops_link = !(flags & RENAME_EXCHANGE) && tdma_is_further_link(new);
	int err = simple_rename(idmap, old_dir, old, new_dir, new, flags);

	if (!err && drops_link)
		tdma_limit_uncharge(tdma_inode_limit(new_dir), 1);
	return err;
}

static const struct inode_operations tdma_dir_iops = {
	.lookup = simple_lookup,
	.create = tdma_dir_create,
	.mknod = tdma_dir_mknod,
	.mkdir = tdma_dir_mkdir,
	.symlink = tdma_dir_symlink,
	.tmpfile = tdma_dir_tmpfile,
	.link = tdma_dir_link,
	.unlink = tdma_dir_unlink,
	.rmdir = simple_rmdir,
	.rename = tdma_dir_rename,
};
