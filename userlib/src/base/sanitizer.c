// SPDX-License-Identifier: MIT
#include <string.h>

#include "base/sanitizer.h"

#if __has_include("valgrind/memcheck.h")
#include <valgrind/memcheck.h>

/* Only Memcheck answers this request, so Callgrind measures the normal paths. */
static bool under_memcheck(void)
{
	char probe = 0, validity;

	return VALGRIND_GET_VBITS(&probe, &validity, 1) == 1;
}
#else
#define under_memcheck()			false
#define VALGRIND_MAKE_MEM_DEFINED(...)		0
#define VALGRIND_MAKE_MEM_NOACCESS(...)		0
#define VALGRIND_DISABLE_ERROR_REPORTING
#define VALGRIND_ENABLE_ERROR_REPORTING
#endif

#define __weak_import		__attribute__((__weak__, __visibility__("default")))
#define __unsanitized		__attribute__((__no_sanitize__("address", "thread")))

__weak_import void asan_poison(const void *start, size_t size)
	__asm__("__asan_poison_memory_region");
__weak_import void asan_unpoison(const void *start, size_t size)
	__asm__("__asan_unpoison_memory_region");
__weak_import void lsan_add_root(const void *start, size_t size)
	__asm__("__lsan_register_root_region");
__weak_import void tsan_acquire(void *addr)
	__asm__("__tsan_acquire");

bool tdma_sanitizer_active;

void tdma_sanitizer_init(void)
{
	tdma_sanitizer_active = asan_poison || under_memcheck();
}

void tdma_sanitizer_mark(uintptr_t start, size_t size, bool accessible)
{
	if (asan_poison)
		(accessible ? asan_unpoison : asan_poison)((void *)start, size);
	else if (accessible)	/* Not undefined: Valgrind cannot see what a device writes. */
		(void)VALGRIND_MAKE_MEM_DEFINED(start, size);
	else
		(void)VALGRIND_MAKE_MEM_NOACCESS(start, size);
}

void tdma_sanitizer_add_root(const void *start, size_t size)
{
	if (lsan_add_root)
		lsan_add_root(start, size);
}

/* Volatile, or the compiler would turn the loop back into a memcpy(). */
static __unsanitized void copy_words(volatile long *to, const volatile long *from, size_t count)
{
	while (count--)
		*to++ = *from++;
}

void tdma_copy_unchecked(void *to, const void *from, size_t size)
{
	if (!tdma_sanitizer_active && !tsan_acquire) {
		memcpy(to, from, size);
		return;
	}
	VALGRIND_DISABLE_ERROR_REPORTING;
	copy_words(to, from, size / sizeof(long));
	VALGRIND_ENABLE_ERROR_REPORTING;
}
