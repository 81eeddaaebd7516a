/* SPDX-License-Identifier: MIT */
/* A libtdma buffer that Python objects and DLPack capsules share. */
#ifndef TDMA_PYTHON_MEMORY_H
#define TDMA_PYTHON_MEMORY_H

#include "native.h"

#include <stdatomic.h>

/*
 * Reference counted separately from any Python object: a DLPack consumer may drop its reference
 * from any thread, without the GIL, and even after the interpreter has shut down.
 */
struct memory {
	atomic_size_t refcount;
	void *data;
	int64_t size, stride;
	bool readonly;
};

PyObject *export_legacy(struct memory *memory);
PyObject *export_versioned(struct memory *memory, bool copied);

static inline struct memory *get_memory(struct memory *memory)
{
	memory->refcount++;
	return memory;
}

static inline void put_memory(struct memory *memory)
{
	if (!memory || atomic_fetch_sub(&memory->refcount, 1) > 1)
		return;
	tdma_free(memory->data);
	free(memory);
}

#endif /* TDMA_PYTHON_MEMORY_H */
