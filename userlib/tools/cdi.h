/* SPDX-License-Identifier: MIT */
/* tdmactl cdi: tell container engines of the pools and mounts. */
#ifndef TDMACTL_CDI_H
#define TDMACTL_CDI_H

int run_cdi(char **args);

#endif /* TDMACTL_CDI_H */
