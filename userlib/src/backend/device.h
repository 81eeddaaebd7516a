/* SPDX-License-Identifier: MIT */
#ifndef TDMA_BACKEND_DEVICE_H
#define TDMA_BACKEND_DEVICE_H

#include "backend/backend.h"

int tdma_device_open(const char *path, bool high_fd, struct tdma_backend_handle **backend);

#endif /* TDMA_BACKEND_DEVICE_H */
