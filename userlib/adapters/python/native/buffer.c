// SPDX-License-Identifier: MIT
/* Memory that other libraries view without copying, through the buffer protocol or DLPack. */
#include "native.h"

#include <stdatomic.h>

#include "dlpack.h"

/*
 * Reference counted separately from the Python object: a DLPack consumer may drop its reference
 * from any thread, without the GIL, and even after the interpreter has shut down.
 */
struct memory {
	atomic_size_t refcount;
	void *data;
	int64_t size, stride;
};

struct buffer_object {
	PyObject ob_base;
	struct memory *memory;
};

static struct memory *memory_of(PyObject *self)
{
	return ((struct buffer_object *)self)->memory;
}

static void put_memory(struct memory *memory)
{
	if (!memory || atomic_fetch_sub(&memory->refcount, 1) > 1)
		return;
	tdma_free(memory->data);
	free(memory);
}

static struct memory *new_memory(struct tdma_adapter *adapter, size_t size, size_t align, bool zero)
{
	void *data = tdma_adapter_alloc(adapter, size, align, zero ? TDMA_ALLOC_ZERO : 0);
	struct memory *memory;

	if (!data) {
		raise_error(errno, tdma_last_error());
		return NULL;
	}
	memory = malloc(sizeof(*memory));
	if (!memory) {
		tdma_free(data);
		PyErr_NoMemory();
		return NULL;
	}
	*memory = (struct memory){ .refcount = 1, .data = data, .size = size, .stride = 1 };
	return memory;
}

static PyObject *buffer_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
	struct allocator_object *allocator;
	struct buffer_object *self;
	size_t size, align;
	int zero;

	if (!PyArg_ParseTuple(args, "O!O&O&p", allocator_type, &allocator, to_size, &size, to_size,
			      &align, &zero))
		return NULL;
	self = (struct buffer_object *)type->tp_alloc(type, 0);
	if (!self)
		return NULL;
	self->memory = new_memory(&allocator->adapter, size, align, zero);
	if (!self->memory)
		Py_CLEAR(self);
	return (PyObject *)self;
}

static void buffer_dealloc(PyObject *self)
{
	put_memory(memory_of(self));
	free_object(self);
}

static Py_ssize_t buffer_length(PyObject *self)
{
	return memory_of(self)->size;
}

static int buffer_view(PyObject *self, Py_buffer *view, int flags)
{
	return PyBuffer_FillInfo(view, self, memory_of(self)->data, buffer_length(self), 0, flags);
}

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
		memory->refcount++;
	else
		free(export);
	return capsule;
}

static PyObject *export_legacy(PyObject *self, PyObject *unused)
{
	struct memory *memory = memory_of(self);
	struct dl_legacy export = { describe(memory), memory, delete_legacy };

	return wrap_export(memory, &export, sizeof(export), DL_LEGACY);
}

static PyObject *export_versioned(PyObject *self, PyObject *unused)
{
	struct memory *memory = memory_of(self);
	struct dl_versioned export = { 1, 0, memory, delete_versioned, 0, describe(memory) };

	return wrap_export(memory, &export, sizeof(export), DL_VERSIONED);
}

static PyMethodDef methods[] = {
	{ "_export_legacy", export_legacy, METH_NOARGS, NULL },
	{ "_export_versioned", export_versioned, METH_NOARGS, NULL },
	{ 0 },
};

static PyType_Slot slots[] = {
	{ Py_tp_new, buffer_new },
	{ Py_tp_dealloc, buffer_dealloc },
	{ Py_tp_methods, methods },
	{ Py_sq_length, buffer_length },
	{ Py_bf_getbuffer, buffer_view },
	{ 0 },
};

PyType_Spec buffer_spec = {
	.name = "tdma._native.Buffer",
	.basicsize = sizeof(struct buffer_object),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
	.slots = slots,
};
