/* SPDX-License-Identifier: MIT */
#ifndef TDMA_BACKEND_PROVIDER_H
#define TDMA_BACKEND_PROVIDER_H

#include "backend/backend.h"

int tdma_provider_open(const struct tdma_provider *calls, struct tdma_backend_handle **backend);

#endif /* TDMA_BACKEND_PROVIDER_H */
