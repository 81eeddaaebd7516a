/* SPDX-License-Identifier: MIT */
#ifndef TDMA_BASE_FILE_H
#define TDMA_BASE_FILE_H

#include <stdbool.h>

/*
 * Whether two descriptors refer to one open file, as a descriptor and its duplicate do. It is false
 * if that cannot be found out. It is a cancellation point.
 */
bool tdma_is_same_file(int fd, int other);

#endif /* TDMA_BASE_FILE_H */
