/* SPDX-License-Identifier: MIT */
/* tdmactl quota: list and set the users' quotas. */
#ifndef TDMACTL_QUOTA_H
#define TDMACTL_QUOTA_H

int run_quota(char **args);

#endif /* TDMACTL_QUOTA_H */
