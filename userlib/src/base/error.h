/* SPDX-License-Identifier: MIT */
#ifndef TDMA_ERROR_H
#define TDMA_ERROR_H

#include <stdint.h>

/* Sets errno to @err (positive) and this thread's tdma_last_error(). Returns -@err. */
int tdma_fail(int err, const char *fmt, ...) __attribute__((cold, format(printf, 2, 3)));
/* The same, for when malloc() fails. */
int tdma_fail_bookkeeping(void);

/* Text from users ends up in logs and terminals, so this leaves no control character in it. */
void tdma_copy_as_one_line(char *to, const char *from);

/* A size for people, such as "129.5 MiB". The text lasts to the end of the block. */
#define TDMA_BYTES_SIZE		24
#define TDMA_BYTES(bytes)	tdma_format_bytes((char[TDMA_BYTES_SIZE]) { 0 }, bytes)
const char *tdma_format_bytes(char *text, uint64_t bytes);

#endif /* TDMA_ERROR_H */
