/* SPDX-License-Identifier: MIT */
/* Who is in the way of shrinking or destroying the pool that the options name. */
#ifndef TDMACTL_OBSTACLES_H
#define TDMACTL_OBSTACLES_H

#include <stdbool.h>

/* Mounts, and holders with no memory, are in the way only of @destroying. */
void show_obstacles(bool destroying);

#endif /* TDMACTL_OBSTACLES_H */
