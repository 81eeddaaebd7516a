/* SPDX-License-Identifier: GPL-2.0-only */
/* The ioctls of a file. */
#ifndef TDMA_FILE_IOCTL_H
#define TDMA_FILE_IOCTL_H

struct file;

long tdma_file_ioctl(struct file *filp, unsigned int cmd, unsigned long arg);

#endif /* TDMA_FILE_IOCTL_H */
