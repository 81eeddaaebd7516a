// SPDX-License-Identifier: GPL-2.0-only
/*
 * Anonymous files. They share one superblock, but each has its own internal mount of it. So
 * the superblock, which keeps the module loaded, lasts exactly as long as any of them.
 */
#include <linux/file.h>
#include <linux/fs_context.h>
#include <linux/module.h>
#include <linux/mount.h>

#include "abi/anon.h"
#include "abi/file_ops.h"
#include "compat.h"
#include "core/resize.h"

static struct tdma_limit tdma_anon_granules = {
	.lock = __SPIN_LOCK_UNLOCKED(tdma_anon_granules.lock),
};

static const struct super_operations tdma_anon_super_ops = {
	.statfs = simple_statfs,
	.evict_inode = tdma_inode_evict,
};

static int tdma_anon_fill_super(struct super_block *sb, struct fs_context *context)
{
	static const struct tree_descr no_files[] = { { "" } };
	int err = simple_fill_super(sb, TDMAFS_MAGIC, no_files);

	sb->s_op = &tdma_anon_super_ops;
	sb->s_maxbytes = MAX_LFS_FILESIZE;
	/* No mount option covers these files, so they would be a way round noexec. */
	sb->s_iflags |= SB_I_NOEXEC;
	return err;
}

static int tdma_anon_get_tree(struct fs_context *context)
{
	return get_tree_single(context, tdma_anon_fill_super);
}

static const struct fs_context_operations tdma_anon_context_ops = {
	.get_tree = tdma_anon_get_tree,
};

static int tdma_anon_init_context(struct fs_context *context)
{
	context->ops = &tdma_anon_context_ops;
	/* The superblock must not belong to the user namespace of whoever came first. */
	context->global = true;
	return 0;
}

static struct file_system_type tdma_anon_fs_type = {
	.owner = THIS_MODULE,
	.name = "tdma_anon",
	.init_fs_context = tdma_anon_init_context,
	.kill_sb = kill_anon_super,
};

static int tdma_anon_init_inode(struct inode *inode, const struct tdma_holder *client, loff_t size,
				const struct tdma_request *request)
{
	int err;

	inode->i_ino = get_next_ino();
	inode_init_owner(&nop_mnt_idmap, inode, NULL, S_IFREG | 0600);
	simple_inode_init_ts(inode);
	clear_nlink(inode);
	err = tdma_inode_make_regular(inode, client->pool, client->account, &tdma_anon_granules,
				      true);
	if (err)
		return err;

	inode_lock(inode);
	err = tdma_file_fill(inode->i_private, request);
	if (!err)
		tdma_file_set_size(inode->i_private, size);
	inode_unlock(inode);
	return err;
}

static struct file *tdma_anon_open(struct vfsmount *mount, const struct tdma_holder *client,
				   loff_t size, const struct tdma_request *request)
{
	struct inode *inode = new_inode(mount->mnt_sb);
	struct file *filp;
	int err;

	if (!inode)
		return ERR_PTR(-ENOMEM);
	err = tdma_anon_init_inode(inode, client, size, request);
	filp = err ? ERR_PTR(err) : alloc_file_pseudo(inode, mount, KBUILD_MODNAME,
						      O_RDWR | O_LARGEFILE, inode->i_fop);
	/* On success the open file owns the inode. */
	if (IS_ERR(filp))
		iput(inode);
	else
		filp->f_mode |= FMODE_LSEEK | FMODE_PREAD | FMODE_PWRITE;
	return filp;
}

/* Make a file in @client's pool, charged as that is. Returns its descriptor, or an errno. */
int tdma_anon_create(const struct tdma_holder *client, loff_t size,
		     const struct tdma_request *request)
{
	int fd = get_unused_fd_flags(O_CLOEXEC);
	struct vfsmount *mount;
	struct file *filp;

	if (fd < 0)
		return fd;
	mount = vfs_kern_mount(&tdma_anon_fs_type, SB_KERNMOUNT, tdma_anon_fs_type.name, NULL);
	if (IS_ERR(mount)) {
		put_unused_fd(fd);
		return PTR_ERR(mount);
	}
	filp = tdma_anon_open(mount, client, size, request);
	mntput(mount);
	if (IS_ERR(filp)) {
		put_unused_fd(fd);
		return PTR_ERR(filp);
	}
	fd_install(fd, filp);
	return fd;
}
