/* SPDX-License-Identifier: GPL-2.0-only */
/* A pool's parameters. */
#ifndef TDMA_PARAMS_H
#define TDMA_PARAMS_H

#include "mem/spec.h"

/* The module's. */
int tdma_params_count_pools(void);
int tdma_params_read(unsigned int id, struct tdma_spec *spec);

/* Those given at run time. Set "layout" and "max" before "size", and check last. */
void tdma_params_init(struct tdma_spec *spec, unsigned int id, struct tdma_report *report);
int tdma_params_set(struct tdma_spec *spec, const char *name, const char *text);
int tdma_params_check(struct tdma_spec *spec);

const char *tdma_layout_name(enum tdma_layout layout);

#endif /* TDMA_PARAMS_H */
