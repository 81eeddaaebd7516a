/* SPDX-License-Identifier: MIT */
/* tdmactl map: draw a pool, with each client's memory and the free gaps. */
#ifndef TDMACTL_MAP_H
#define TDMACTL_MAP_H

int run_map(char **args);

#endif /* TDMACTL_MAP_H */
