/* SPDX-License-Identifier: MIT */
/* Making and writing text for people. */
#ifndef TDMA_BASE_TEXT_H
#define TDMA_BASE_TEXT_H

#include <stddef.h>
#include <stdint.h>

/* Replaces control characters with '?', since text from users ends up in logs and terminals. */
void tdma_copy_as_one_line(char *to, const char *from);

/* For a name of any bytes: writes \xNN for all but printable ASCII, and "..." if it is cut. */
void tdma_copy_as_ascii(char *to, size_t size, const char *from);

/* A size such as "129.5 MiB". The string lives until the end of the enclosing block. */
#define TDMA_BYTES_SIZE		24
#define TDMA_BYTES(bytes)	tdma_format_bytes((char[TDMA_BYTES_SIZE]) { 0 }, bytes)
const char *tdma_format_bytes(char *text, uint64_t bytes);

/* Retries short and interrupted writes. Returns 0 or -errno. */
int tdma_write_all(int fd, const char *text, size_t length);

#endif /* TDMA_BASE_TEXT_H */
