/* SPDX-License-Identifier: MIT */
#ifndef TDMA_ERROR_H
#define TDMA_ERROR_H

/* Sets errno to @err (positive) and this thread's tdma_last_error(). Returns -@err. */
int tdma_fail(int err, const char *fmt, ...) __attribute__((cold, format(printf, 2, 3)));

#endif /* TDMA_ERROR_H */
