/* SPDX-License-Identifier: MIT */
/* tdmactl check: is the machine as its configuration file says? */
#ifndef TDMACTL_CHECK_CONFIG_H
#define TDMACTL_CHECK_CONFIG_H

/* Reports nothing if there is no such file. */
void check_config(void);

#endif /* TDMACTL_CHECK_CONFIG_H */
