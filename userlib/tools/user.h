/* SPDX-License-Identifier: MIT */
/* The names of users, and of the processes and files that hold memory. */
#ifndef TDMACTL_USER_H
#define TDMACTL_USER_H

#include <stdint.h>

#include "record.h"
#include "text.h"

/* The login name, unescaped, or the uid in decimal. A later call may overwrite it. */
const char *user_name(uint32_t uid);

/* The process and user of a client or an event, escaped. */
struct strbuf describe_process(const struct record *record);

/* Print, with no newline, "deleted file /mnt/a" and ", open in serve (pid 7)", or the like. */
void show_file(const struct record *file);
void show_processes(const struct record *file);

/* Print the client or file that @record belongs to, and who pays for it. */
void show_owner(const struct record *record);

#endif /* TDMACTL_USER_H */
