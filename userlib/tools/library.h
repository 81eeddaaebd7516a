/* SPDX-License-Identifier: MIT */
/* Finding the libraries that were built or installed with this tdmactl. */
#ifndef TDMACTL_LIBRARY_H
#define TDMACTL_LIBRARY_H

#include <limits.h>

#define PRELOAD_LIBRARY "libtdma-preload.so"

/* Set @path to the preload library's real path. The other libraries lie beside it. */
void find_preload_library(char path[PATH_MAX]);

#endif /* TDMACTL_LIBRARY_H */
