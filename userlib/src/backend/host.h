/* SPDX-License-Identifier: MIT */
#ifndef TDMA_BACKEND_HOST_H
#define TDMA_BACKEND_HOST_H

#include "backend/backend.h"

int tdma_host_open(size_t length, bool copied_on_fork, struct tdma_backend_handle **backend);

#endif /* TDMA_BACKEND_HOST_H */
