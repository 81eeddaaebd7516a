// SPDX-License-Identifier: MIT
/* The extension module: its set-up, its exceptions, and the functions that look up an address. */
#include "native.h"

#include <tdma/cuda.h>

void *allocator_type, *buffer_type;

int to_size(PyObject *number, void *size)
{
	Py_ssize_t value = PyNumber_AsSsize_t(number, PyExc_OverflowError);

	if (value < 0 && !PyErr_Occurred())
		PyErr_Format(PyExc_ValueError, "%zd is negative; expected a size in bytes", value);
	*(size_t *)size = value;
	return value >= 0;
}

int to_address(PyObject *number, void *address)
{
	size_t value = PyLong_AsSize_t(number);

	*(void **)address = (void *)value;
	return !PyErr_Occurred();
}

/* A message can quote a path, which need not be UTF-8. */
static PyObject *to_text(const char *reason)
{
	return PyUnicode_DecodeUTF8(reason, strlen(reason), "backslashreplace");
}

PyObject *raise_error(int err, const char *reason)
{
	PyObject *type = tdma_is_out_of_memory(err) ? PyExc_MemoryError :
			 err == EINVAL ? PyExc_ValueError : PyExc_OSError;
	PyObject *text = to_text(reason);
	PyObject *args = type == PyExc_OSError ? Py_BuildValue("iN", err, text) : text;

	if (args)
		PyErr_SetObject(type, args);
	Py_XDECREF(args);
	return NULL;
}

void free_object(PyObject *self)
{
	PyTypeObject *type = Py_TYPE(self);

	type->tp_free(self);
	Py_DECREF(type);
}

bool collect_garbage(void)
{
	int err = errno, was_enabled;

	if (!tdma_is_out_of_memory(err) || !PyGILState_Check())
		return false;
	was_enabled = PyGC_Enable();
	PyGC_Collect();
	if (!was_enabled)
		PyGC_Disable();
	errno = err;
	return true;
}

static PyObject *get_pool(PyObject *module, PyObject *args)
{
	struct tdma_pool_info info = { .size = sizeof(info) };
	unsigned int index;
	int err;

	if (!PyArg_ParseTuple(args, "I", &index))
		return NULL;
	err = -tdma_get_pool(index, &info);
	if (err)
		return err == ENOENT ? Py_NewRef(Py_None) : raise_error(err, tdma_last_error());
	return Py_BuildValue("sKKKLN", info.device, info.total_bytes, info.free_bytes,
			     info.max_bytes, info.node,
			     PyBool_FromLong(info.flags & TDMA_POOL_SCATTERED));
}

static PyObject *last_error(PyObject *module, PyObject *unused)
{
	return to_text(tdma_last_error());
}

static PyObject *buffer_address(PyObject *module, PyObject *exporter)
{
	PyObject *address;
	Py_buffer view;

	if (PyObject_GetBuffer(exporter, &view, PyBUF_STRIDES))
		return NULL;
	address = PyLong_FromVoidPtr(view.buf);
	PyBuffer_Release(&view);
	return address;
}

static PyObject *owns(PyObject *module, PyObject *number)
{
	void *ptr;

	return to_address(number, &ptr) ? PyBool_FromLong(tdma_owns(NULL, ptr)) : NULL;
}

static PyObject *phys_addr(PyObject *module, PyObject *number)
{
	uint64_t phys;
	void *ptr;
	int err;

	if (!to_address(number, &ptr))
		return NULL;
	err = -tdma_phys_addr(ptr, &phys, NULL);
	if (err == EINVAL)
		return raise_error(err, "this memory is not tdma's");
	if (err)
		return raise_error(err, tdma_last_error());
	return PyLong_FromUnsignedLongLong(phys);
}

static PyObject *cuda_fence(PyObject *module, PyObject *args)
{
	void *ptr, *stream;
	int err;

	if (!PyArg_ParseTuple(args, "O&O&", to_address, &ptr, to_address, &stream))
		return NULL;
	err = tdma_cuda_fence(ptr, stream);
	return err ? raise_error(-err, tdma_cuda_last_error()) : Py_NewRef(Py_None);
}

static PyMethodDef functions[] = {
	{ "buffer_address", buffer_address, METH_O, NULL },
	{ "cuda_fence", cuda_fence, METH_VARARGS, NULL },
	{ "get_pool", get_pool, METH_VARARGS, NULL },
	{ "last_error", last_error, METH_NOARGS, NULL },
	{ "numpy_handler", numpy_handler, METH_VARARGS, NULL },
	{ "numpy_set_default", numpy_set_default, METH_VARARGS, NULL },
	{ "numpy_set_handler", numpy_set_handler, METH_VARARGS, NULL },
	{ "owns", owns, METH_O, NULL },
	{ "phys_addr", phys_addr, METH_O, NULL },
	{ 0 },
};

static struct PyModuleDef definition = {
	PyModuleDef_HEAD_INIT,
	.m_name = "tdma._native",
	.m_size = -1,
	.m_methods = functions,
};

/* The reference that this returns is never dropped. */
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
	PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);

	if (type && PyModule_AddType(module, type))
		Py_CLEAR(type);
	return type;
}

PyMODINIT_FUNC PyInit__native(void)
{
	PyObject *module = PyModule_Create(&definition);

	if (!module)
		return NULL;
	allocator_type = add_type(module, &allocator_spec);
	buffer_type = allocator_type ? add_type(module, &buffer_spec) : NULL;
	if (!buffer_type || !add_type(module, &fence_spec))
		Py_CLEAR(module);
	return module;
}
