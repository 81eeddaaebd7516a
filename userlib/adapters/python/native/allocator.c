// SPDX-License-Identifier: MIT
#include "native.h"

#include <structmember.h>

#include <tdma/cuda.h>

static struct tdma_adapter *adapter_of(PyObject *self)
{
	return &((struct allocator_object *)self)->adapter;
}

static PyObject *allocator_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
	struct tdma_options options = {
		.size = sizeof(options),
		.flags = TDMA_OPEN_FORK_COPY | TDMA_OPEN_SLACK,
		.name = "python",
	};
	struct allocator_object *self;
	Py_ssize_t device_length;
	struct tdma_allocator *a;
	int near_scattered, limit_fenced, spill, cuda, gpu;

	if (!PyArg_ParseTuple(args, "z#zpO&pO&ppi", &options.device, &device_length, &options.near,
			      &near_scattered, to_size, &options.limit, &limit_fenced, to_size,
			      &options.reserve, &spill, &cuda, &gpu))
		return NULL;
	if (near_scattered)
		options.flags |= TDMA_OPEN_NEAR_SCATTERED;
	if (limit_fenced)
		options.flags |= TDMA_OPEN_LIMIT_FENCED;
	if (options.device && strlen(options.device) != (size_t)device_length)
		return raise_error(EINVAL, "the device's path has a null byte");
	a = cuda ? tdma_cuda_open(&options, gpu) : tdma_open(&options);
	if (!a)
		return raise_error(errno, cuda ? tdma_cuda_last_error() : tdma_last_error());
	self = (struct allocator_object *)type->tp_alloc(type, 0);
	if (!self) {
		tdma_close(a);
		return NULL;
	}
	self->adapter = (struct tdma_adapter){ .allocator = a, .may_spill = spill };
	self->cuda = cuda;
	return (PyObject *)self;
}

static void allocator_dealloc(PyObject *self)
{
	tdma_close(adapter_of(self)->allocator);
	free_object(self);
}

static PyObject *allocator_stats(PyObject *self, PyObject *unused)
{
	struct tdma_adapter *adapter = adapter_of(self);
	struct tdma_stats stats = { .size = sizeof(stats) };
	int err = tdma_get_stats(adapter->allocator, &stats);

	if (err)
		return raise_error(-err, strerror(-err));
	return Py_BuildValue("KKKKKKKKKKK", stats.allocations, stats.bytes_in_use,
			     stats.peak_bytes_in_use, stats.largest_allocation,
			     stats.bytes_reserved, stats.bytes_limit, stats.largest_free_block,
			     stats.bytes_fenced, stats.bytes_total,
			     __atomic_load_n(&adapter->spills, __ATOMIC_RELAXED),
			     __atomic_load_n(&adapter->spilled_bytes, __ATOMIC_RELAXED));
}

static PyObject *allocator_trim(PyObject *self, PyObject *unused)
{
	PyThreadState *state = PyEval_SaveThread();
	int err = tdma_trim(adapter_of(self)->allocator);

	PyEval_RestoreThread(state);
	return err ? raise_error(-err, strerror(-err)) : Py_NewRef(Py_None);
}

static PyObject *allocator_owns(PyObject *self, PyObject *number)
{
	void *ptr;

	if (!to_address(number, &ptr))
		return NULL;
	return PyBool_FromLong(tdma_owns(adapter_of(self)->allocator, ptr));
}

static PyObject *allocator_adapter(PyObject *self, PyObject *unused)
{
	return PyLong_FromVoidPtr(adapter_of(self));
}

static PyMethodDef methods[] = {
	{ "_adapter", allocator_adapter, METH_NOARGS, NULL },
	{ "_owns", allocator_owns, METH_O, NULL },
	{ "_stats", allocator_stats, METH_NOARGS, NULL },
	{ "trim", allocator_trim, METH_NOARGS, "Return unused memory to the pool." },
	{ 0 },
};

static PyMemberDef members[] = {
	{ "_cuda", T_BOOL, offsetof(struct allocator_object, cuda), READONLY, NULL },
	{ 0 },
};

static PyType_Slot slots[] = {
	{ Py_tp_new, allocator_new },
	{ Py_tp_dealloc, allocator_dealloc },
	{ Py_tp_methods, methods },
	{ Py_tp_members, members },
	{ 0 },
};

PyType_Spec allocator_spec = {
	.name = "tdma._native.Allocator",
	.basicsize = sizeof(struct allocator_object),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
	.slots = slots,
};
