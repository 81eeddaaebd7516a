/* SPDX-License-Identifier: MIT */
/* tdmactl check: whether the module is loaded, and if not, why. */
#ifndef TDMACTL_CHECK_MODULE_H
#define TDMACTL_CHECK_MODULE_H

void check_module(void);

#endif /* TDMACTL_CHECK_MODULE_H */
