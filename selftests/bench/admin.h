/* SPDX-License-Identifier: GPL-2.0-only */
/* What an operator does to a guest: the tests' helpers, for benchmarks. Sizes are in bytes. */
#ifndef BENCH_ADMIN_H
#define BENCH_ADMIN_H

#include <stdbool.h>
#include <stdint.h>

#include <tdma/ioctl.h>

/* These return whether they could. A new pool gets the lowest free number. */
bool try_create(enum tdma_layout layout, uint64_t size, uint64_t max);
bool try_resize(unsigned int pool, uint64_t size);

/* The rest exit on failure. */
void must_create(enum tdma_layout layout, uint64_t size, uint64_t max);
void must_resize(unsigned int pool, uint64_t size);
void must_destroy(unsigned int pool);

/* Unload the module, and load the one in the file @path. */
void replace_module(const char *path, const char *parameters);

/* Leave pages of the kernel's all over memory, as weeks of use do, until the process exits. */
void age_guest(void);

/* The number after @label in a file, or -1. */
int64_t read_number(const char *path, const char *label);
void write_number(const char *path, uint64_t number);

/* A client without libtdma. */
int open_pool(unsigned int pool);
uint64_t must_grant(int client, uint64_t length);
void must_free(int client, uint64_t offset, uint64_t length);

#endif /* BENCH_ADMIN_H */
