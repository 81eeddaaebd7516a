// SPDX-License-Identifier: MIT
/*
 * A fence that the program signals. The library polls fences from any thread and under its own
 * lock, where waiting for the GIL could deadlock, so this one runs no Python.
 */
#include "native.h"

#include <stdatomic.h>

struct fence_object {
	PyObject ob_base;
	atomic_bool *done;	/* once it is set, is_done() frees it */
};

static bool is_done(void *done)
{
	if (!atomic_load((atomic_bool *)done))
		return false;
	free(done);
	return true;
}

static PyObject *fence_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
	struct fence_object *self;
	void *ptr;
	int err;

	if (!PyArg_ParseTuple(args, "O&", to_address, &ptr))
		return NULL;
	self = (struct fence_object *)type->tp_alloc(type, 0);
	if (!self)
		return NULL;
	self->done = calloc(1, sizeof(*self->done));
	err = self->done ? -tdma_add_fence(ptr, is_done, self->done) : ENOMEM;
	if (!err)
		return (PyObject *)self;
	free(self->done);
	self->done = NULL;
	Py_DECREF(self);
	return raise_error(err, err == EINVAL ? "this memory is not tdma's" : strerror(err));
}

static PyObject *fence_signal(PyObject *object, PyObject *unused)
{
	struct fence_object *self = (struct fence_object *)object;

	if (self->done)
		atomic_store(self->done, true);
	self->done = NULL;
	Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
	{ "signal", fence_signal, METH_NOARGS, "Signal that the device is done with the memory." },
	{ 0 },
};

static PyType_Slot slots[] = {
	{ Py_tp_new, fence_new },
	{ Py_tp_dealloc, free_object },
	{ Py_tp_methods, methods },
	{ 0 },
};

PyType_Spec fence_spec = {
	.name = "tdma._native.Fence",
	.basicsize = sizeof(struct fence_object),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
	.slots = slots,
};
