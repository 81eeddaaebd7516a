/* SPDX-License-Identifier: MIT */
/* The sentences for allocations that fail. All return as tdma_fail(). */
#ifndef TDMA_EXPLAIN_H
#define TDMA_EXPLAIN_H

#include "arena/arena.h"
#include "base/error.h"

int tdma_explain_too_large(size_t size, size_t align, size_t most);

/* The rest need the lock. @size was asked for, and it takes @span bytes. */
int tdma_explain(struct tdma_allocator *a, size_t size, size_t span, enum tdma_shortage shortage);
/* Whether waiting cannot end @shortage. */
bool tdma_is_hopeless(struct tdma_allocator *a, size_t span, enum tdma_shortage shortage);

#endif /* TDMA_EXPLAIN_H */
