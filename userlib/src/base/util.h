/* SPDX-License-Identifier: MIT */
/*
 * The base layer holds what is not about allocation: locks, errors, bitmaps and sanitizer marks.
 * This header has the arithmetic and the compiler attributes that every layer uses. A granule is
 * 2 MiB, the unit in which a backend hands out memory.
 */
#ifndef TDMA_BASE_UTIL_H
#define TDMA_BASE_UTIL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <tdma/ioctl.h>

#define GRANULE		((size_t)TDMA_GRANULE_SIZE)
#define CACHE_LINE	64

#define likely(x)	__builtin_expect(!!(x), 1)
#define unlikely(x)	__builtin_expect(!!(x), 0)
#define __hot_inline	__attribute__((__always_inline__))
#define __out_of_line	__attribute__((__noinline__))
#define __cold_path	__attribute__((__cold__, __noinline__))
#define __cache_aligned	__attribute__((__aligned__(CACHE_LINE)))
#define __initial_exec	__attribute__((__tls_model__("initial-exec")))
/* For globals on the fast path: hidden ones are reached without the global offset table. */
#define __internal	__attribute__((__visibility__("hidden")))

#define container_of(ptr, type, member) ((type *)((char *)(ptr) - offsetof(type, member)))

#define load_relaxed(p)		atomic_load_explicit(p, memory_order_relaxed)
#define load_acquire(p)		atomic_load_explicit(p, memory_order_acquire)
#define store_relaxed(p, v)	atomic_store_explicit(p, v, memory_order_relaxed)
#define store_release(p, v)	atomic_store_explicit(p, v, memory_order_release)

static inline size_t align_down(size_t value, size_t align)
{
	return value & ~(align - 1);
}

static inline size_t align_up(size_t value, size_t align)
{
	return align_down(value + align - 1, align);
}

static inline size_t min_size(size_t a, size_t b)
{
	return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
	return a > b ? a : b;
}

/* As ?:, but with no branch: for a condition that a processor cannot predict. */
static inline void *select_ptr(bool condition, void *a, void *b)
{
	return (void *)((uintptr_t)b + (((uintptr_t)a - (uintptr_t)b) & -(uintptr_t)condition));
}

static inline unsigned int highest_bit(uint64_t word)
{
	return 63 ^ __builtin_clzll(word);
}

static inline unsigned int lowest_bit(uint64_t word)
{
	return __builtin_ctzll(word);
}

static inline size_t count_bits(uint64_t word)
{
	return __builtin_popcountll(word);
}

static inline uint64_t bit64(size_t index)
{
	return 1ULL << (index % 64);
}

/* Stored in bookkeeping, so that a stray write to it is noticed. */
static inline uint32_t checksum_of(uint64_t a, uint64_t b)
{
	return ((a ^ (b << 17 | b >> 47)) * 0x9e3779b97f4a7c15ULL) >> 32;
}

#endif /* TDMA_BASE_UTIL_H */
