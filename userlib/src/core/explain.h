/* SPDX-License-Identifier: MIT */
/*
 * Turns a shortage into the caller's errno and message. The tdma_explain functions return as
 * tdma_fail(). @size is what the caller asked for, and @span what that needs.
 */
#ifndef TDMA_CORE_EXPLAIN_H
#define TDMA_CORE_EXPLAIN_H

#include "core/allocator.h"

/* Puts a request that is larger than the pool on the module's record of failures. */
void tdma_record_too_large(struct tdma_backend_handle *backend, size_t span, size_t align);

int tdma_explain_too_large(size_t size, size_t align, size_t most);
/* For the (positive) errno with which @backend has refused to create a file. */
int tdma_explain_file(struct tdma_backend_handle *backend, size_t size, int err);
/* Needs the lock. */
int tdma_explain(struct tdma_allocator *a, size_t size, size_t span, enum tdma_shortage shortage);

#endif /* TDMA_CORE_EXPLAIN_H */
