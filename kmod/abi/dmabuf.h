/* SPDX-License-Identifier: GPL-2.0-only */
/* Exporting granules as a dma-buf. */
#ifndef TDMA_DMABUF_H
#define TDMA_DMABUF_H

#include "core/holder.h"

int tdma_dmabuf_export(struct tdma_holder *holder, struct tdma_run run, bool read_only);

#endif /* TDMA_DMABUF_H */
