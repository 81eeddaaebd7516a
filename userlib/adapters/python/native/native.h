/* SPDX-License-Identifier: MIT */
/* The C half of the Python package. tdma/_core.py wraps it and documents the API. */
#ifndef TDMA_PYTHON_NATIVE_H
#define TDMA_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <tdma/adapter.h>

struct allocator_object {
	PyObject ob_base;
	struct tdma_adapter adapter;
	bool cuda;
};

extern PyType_Spec allocator_spec, buffer_spec, fence_spec;
extern void *allocator_type;	/* a PyTypeObject, for "O!" */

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
