/* SPDX-License-Identifier: GPL-2.0-only */
/* The ioctls of /dev/tdmaN. */
#ifndef TDMA_IOCTL_H
#define TDMA_IOCTL_H

struct file;

long tdma_ioctl(struct file *file, unsigned int cmd, unsigned long arg);

#endif /* TDMA_IOCTL_H */
