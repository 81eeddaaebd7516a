/* SPDX-License-Identifier: MIT */
/* Reading the files of sysfs and /proc. */
#ifndef TDMACTL_FILE_H
#define TDMACTL_FILE_H

#include "text.h"

/* The text without its last newline, or an empty string if the file cannot be read. */
struct strbuf read_text(const char *path);

/* All of the text, for the caller to free. It is empty if the file cannot be read. */
char *read_whole(const char *path);

#endif /* TDMACTL_FILE_H */
