/* SPDX-License-Identifier: MIT */
/* The names of users, and of the processes that hold memory. */
#ifndef TDMACTL_USER_H
#define TDMACTL_USER_H

#include <stdint.h>

#include "record.h"
#include "text.h"

/* The login name, unescaped, or the uid in decimal. A later call may overwrite it. */
const char *user_name(uint32_t uid);

/* The process and user that a client, an extent or an event belongs to, escaped. */
struct strbuf describe_holder(const struct record *record);

#endif /* TDMACTL_USER_H */
