/* SPDX-License-Identifier: GPL-2.0-only */
/* Running as another user. No account on the machine should have these ids. */
#ifndef SELFTESTS_USERS_H
#define SELFTESTS_USERS_H

#include <grp.h>

#include "common_test.h"

#define ALICE	61000
#define BOB	61001

/* Give up root for good, and keep only @gid of the groups. */
static inline void become_user_in_group(uid_t uid, gid_t gid)
{
	pid_t parent = getppid();

	if (setgroups(0, NULL) || setresgid(gid, gid, gid) || setresuid(uid, uid, uid))
		ksft_exit_fail_msg("cannot become user %u (errno %d)\n", uid, errno);
	die_with_parent(parent);
}

static inline void become_user(uid_t uid)
{
	become_user_in_group(uid, uid);
}

#endif /* SELFTESTS_USERS_H */
