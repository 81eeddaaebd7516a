/* SPDX-License-Identifier: MIT */
/* Reading the one-line files of sysfs. */
#ifndef TDMACTL_FILE_H
#define TDMACTL_FILE_H

#include "text.h"

/* The line without its newline, or an empty string if the file cannot be read. */
struct strbuf first_line(const char *path);

#endif /* TDMACTL_FILE_H */
