// SPDX-License-Identifier: MIT
/* dladdr() would do for each call, but it searches the symbols and takes the loader's lock. */
#include <gnu/libc-version.h>
#include <link.h>
#include <sys/auxv.h>

#include <tdma/tdma.h>

#include "next.h"
#include "objects.h"

static struct range {
	uintptr_t start, end;
} ranges[NR_OBJECTS];

static bool contains(struct range range, uintptr_t address)
{
	return address >= range.start && address < range.end;
}

/* An object's segments are listed in the order of their addresses. */
static struct range range_of(const struct dl_phdr_info *info)
{
	struct range range = {};

	for (int i = 0; i < info->dlpi_phnum; i++) {
		uintptr_t start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;

		if (info->dlpi_phdr[i].p_type != PT_LOAD)
			continue;
		range.start = range.start ?: start;
		range.end = start + info->dlpi_phdr[i].p_memsz;
	}
	return range;
}

static int visit(struct dl_phdr_info *info, size_t size, void *context)
{
	const uintptr_t *landmarks = context;
	struct range range = range_of(info);

	for (int object = 0; object < NR_OBJECTS; object++)
		if (contains(range, landmarks[object]))
			ranges[object] = range;
	return 0;
}

void objects_locate(void)
{
	/* Strings, since a function's address may be that of a stub in the executable. */
	uintptr_t landmarks[NR_OBJECTS] = {
		[OBJECT_LIBTDMA] = (uintptr_t)tdma_name(NULL),
		[OBJECT_LIBC] = (uintptr_t)gnu_get_libc_version(),
		[OBJECT_LOADER] = getauxval(AT_BASE),
		[OBJECT_NEXT_ALLOCATOR] = (uintptr_t)next.malloc,
	};

	if (!ranges[OBJECT_LIBTDMA].end)
		dl_iterate_phdr(visit, landmarks);
}

bool in_object(enum object object, const void *address)
{
	return contains(ranges[object], (uintptr_t)address);
}
