/* SPDX-License-Identifier: MIT */
/*
 * Reading the values that the command line and the configuration file share.
 *
 * Each function returns NULL, or a refusal: one line that quotes the text and
 * says what would do. The next refusal overwrites it.
 */
#ifndef TDMACTL_PARSE_H
#define TDMACTL_PARSE_H

#include <stdint.h>

/* The module's limits. */
#define MAX_POOLS	32
#define MAX_POOL_BYTES	(2ULL << 40)

const char *refusal(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Exits with EXIT_USAGE if there is a refusal. */
void accept_or_exit(const char *refused);

const char *parse_size(const char *text, uint64_t *bytes);
const char *parse_quota(const char *text, uint64_t *bytes);	/* a size, or "max" */
const char *parse_address(const char *text, uint64_t *address);	/* a size, or hexadecimal */
const char *parse_count(const char *text, uint64_t *count);
const char *parse_layout(const char *text, uint64_t *layout);
const char *parse_node(const char *text, uint64_t *node);
const char *parse_pool(const char *text, uint64_t *id);		/* 0, tdma0 or /dev/tdma0 */
const char *parse_user(const char *text, uint64_t *uid);
const char *parse_group(const char *text, uint64_t *gid);
const char *parse_mode(const char *text, uint64_t *mode);

#endif /* TDMACTL_PARSE_H */
