/* SPDX-License-Identifier: MIT */
/* Finding the names of files, and the processes that have them open. */
#ifndef TDMACTL_LOCATE_H
#define TDMACTL_LOCATE_H

#include "mount_table.h"
#include "record.h"

/* Visit each mount of tdmafs, in every namespace. Its path works here with @prefix before it. */
typedef void mount_visitor(const struct mount_entry *mount, const char *prefix, void *context);
void visit_mounts(mount_visitor *visit, void *context);

/* Set the path of each record that is about a file which the caller can reach through a mount. */
void find_paths(struct records *records);

/* Then, for each file that is deleted or has no path, list the processes that open or map it. */
void find_processes(struct records *records);

/* Free @records, with all that the two calls above added. */
void free_located(struct records *records);

#endif /* TDMACTL_LOCATE_H */
