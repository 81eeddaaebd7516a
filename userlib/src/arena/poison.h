/* SPDX-License-Identifier: MIT */
/*
 * Poison, for debug mode. Every byte that an arena owns and that no caller asked for holds one
 * pattern, which therefore catches both writes after a free and overruns.
 */
#ifndef TDMA_ARENA_POISON_H
#define TDMA_ARENA_POISON_H

#include "base/util.h"

void tdma_poison(uintptr_t start, size_t size);
/* The first byte of the range that is not poison, or NULL. */
const void *tdma_find_unpoisoned(uintptr_t start, size_t size);

#endif /* TDMA_ARENA_POISON_H */
