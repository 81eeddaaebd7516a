/* SPDX-License-Identifier: MIT */
/* A pool's device: its node and who owns that, and its files in sysfs. */
#ifndef TDMACTL_DEVICE_H
#define TDMACTL_DEVICE_H

#include "settings.h"
#include "text.h"

struct strbuf device_path(uint64_t pool);
bool pool_exists(uint64_t pool);

/* Whether udev, if it runs, has the rule that keeps the node's owner as in @settings. */
bool has_udev_rule(uint64_t pool, const struct settings *settings);

/* Return when udev, if it runs, has given the node its owner. */
void wait_for_udev(uint64_t pool);

/* These return 0 or a negative errno. @settings with no owner remove the rule. */
int set_udev_rule(uint64_t pool, const struct settings *settings);
int set_default_quota(uint64_t pool, uint64_t bytes);

#endif /* TDMACTL_DEVICE_H */
