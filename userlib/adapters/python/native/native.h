/* SPDX-License-Identifier: MIT */
/* The C half of the Python package. The modules in tdma/ wrap it and document the API. */
#ifndef TDMA_PYTHON_NATIVE_H
#define TDMA_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <tdma/adapter.h>

struct allocator_object {
	PyObject ob_base;
	struct tdma_adapter adapter;
	size_t users;	/* the open handle, runtimes, and calls that have dropped the GIL */
	bool cuda, closed;
};

extern PyType_Spec allocator_spec, buffer_spec, fence_spec;
extern void *allocator_type, *buffer_type;	/* each a PyTypeObject, for "O!" */

/* An "O&" converter to struct allocator_object *, which refuses one that is closed. */
int to_allocator(PyObject *object, void *allocator);

/* While an allocator has a user, close() leaves its adapter working. Both need the GIL. */
void allocator_get(struct allocator_object *allocator);
void allocator_put(struct allocator_object *allocator);

/* Drop the GIL around a call on @allocator, which another thread may then close. */
PyThreadState *begin_blocking(struct allocator_object *allocator);
void end_blocking(struct allocator_object *allocator, PyThreadState *state);

/*
 * If the allocation that just failed was short of memory, runs the garbage collector, since
 * unreachable objects may hold some. Return: whether to try again. It keeps errno.
 */
bool collect_garbage(void);

/* Converters for "O&", which refuse negative numbers. */
int to_size(PyObject *number, void *size);
int to_address(PyObject *number, void *address);

/* Raises MemoryError, ValueError or OSError, depending on @err. Return: NULL. */
PyObject *raise_error(int err, const char *reason);

/* The last step of every tp_dealloc: frees the object and drops its type. */
void free_object(PyObject *self);

PyObject *numpy_handler(PyObject *module, PyObject *args);
PyObject *numpy_set_handler(PyObject *module, PyObject *args);
PyObject *numpy_set_default(PyObject *module, PyObject *args);

#endif /* TDMA_PYTHON_NATIVE_H */
