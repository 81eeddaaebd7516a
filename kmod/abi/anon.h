/* SPDX-License-Identifier: GPL-2.0-only */
/* Anonymous files. */
#ifndef TDMA_ANON_H
#define TDMA_ANON_H

#include "core/holder.h"
#include "core/request.h"

int tdma_anon_create(const struct tdma_holder *client, loff_t size,
		     const struct tdma_request *request);

#endif /* TDMA_ANON_H */
