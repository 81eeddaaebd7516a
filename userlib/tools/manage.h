/* SPDX-License-Identifier: MIT */
/* tdmactl create, resize and destroy. */
#ifndef TDMACTL_MANAGE_H
#define TDMACTL_MANAGE_H

int run_create(char **args);
int run_resize(char **args);
int run_destroy(char **args);

#endif /* TDMACTL_MANAGE_H */
