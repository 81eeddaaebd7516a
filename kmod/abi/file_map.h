/* SPDX-License-Identifier: GPL-2.0-only */
/* A file's mappings. */
#ifndef TDMA_FILE_MAP_H
#define TDMA_FILE_MAP_H

struct file;
struct vm_area_struct;

int tdma_file_mmap(struct file *filp, struct vm_area_struct *vma);

#endif /* TDMA_FILE_MAP_H */
