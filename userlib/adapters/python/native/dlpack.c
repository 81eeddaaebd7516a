// SPDX-License-Identifier: MIT
/* DLPack capsules, each of which holds a reference to a buffer's memory. */
#include "memory.h"

#include "dlpack.h"

static struct dl_tensor describe(struct memory *memory)
{
	return (struct dl_tensor){
		.data = memory->data,
		.device_type = DL_CPU,
		.dimensions = 1,
		.kind = DL_UNSIGNED,
		.bits = 8,
		.lanes = 1,
		.shape = &memory->size,
		.strides = &memory->stride,
	};
}

static void delete_legacy(struct dl_legacy *export)
{
	put_memory(export->context);
	free(export);
}

static void delete_versioned(struct dl_versioned *export)
{
	put_memory(export->context);
	free(export);
}

/* A capsule that still has its name was never consumed. A consumer calls the deleter itself. */
static void delete_if_unused(PyObject *capsule)
{
	if (PyCapsule_IsValid(capsule, DL_LEGACY))
		delete_legacy(PyCapsule_GetPointer(capsule, DL_LEGACY));
	else if (PyCapsule_IsValid(capsule, DL_VERSIONED))
		delete_versioned(PyCapsule_GetPointer(capsule, DL_VERSIONED));
}

static PyObject *wrap_export(struct memory *memory, const void *contents, size_t size,
			     const char *name)
{
	void *export = malloc(size);
	PyObject *capsule;

	if (!export)
		return PyErr_NoMemory();
	capsule = PyCapsule_New(memcpy(export, contents, size), name, delete_if_unused);
	if (capsule)
		get_memory(memory);
	else
		free(export);
	return capsule;
}

PyObject *export_legacy(struct memory *memory)
{
	struct dl_legacy export = { describe(memory), memory, delete_legacy };

	return wrap_export(memory, &export, sizeof(export), DL_LEGACY);
}

PyObject *export_versioned(struct memory *memory, bool copied)
{
	uint64_t flags = (memory->readonly ? DL_READ_ONLY : 0) | (copied ? DL_COPIED : 0);
	struct dl_versioned export = { 1, 0, memory, delete_versioned, flags, describe(memory) };

	return wrap_export(memory, &export, sizeof(export), DL_VERSIONED);
}
