// SPDX-License-Identifier: MIT
#include "native.h"

#include <structmember.h>

#include <tdma/cuda.h>

int to_allocator(PyObject *object, void *allocator)
{
	struct allocator_object *self = (struct allocator_object *)object;

	if (!PyObject_TypeCheck(object, allocator_type))
		PyErr_SetString(PyExc_TypeError, "expected a tdma.Allocator");
	else if (self->closed)
		PyErr_SetString(PyExc_ValueError, "the allocator is closed");
	else
		*(struct allocator_object **)allocator = self;
	return !PyErr_Occurred();
}

void allocator_get(struct allocator_object *allocator)
{
	allocator->users++;
}

void allocator_put(struct allocator_object *allocator)
{
	if (!--allocator->users)
		tdma_close(allocator->adapter.allocator);
}

PyThreadState *begin_blocking(struct allocator_object *allocator)
{
	allocator_get(allocator);
	return PyEval_SaveThread();
}

void end_blocking(struct allocator_object *allocator, PyThreadState *state)
{
	int err = errno;

	PyEval_RestoreThread(state);
	allocator_put(allocator);
	errno = err;
}

static PyObject *allocator_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
	struct tdma_options options = {
		.size = sizeof(options),
		.flags = TDMA_OPEN_SLACK,
		.name = "python",
	};
	struct allocator_object *self;
	Py_ssize_t device_length;
	struct tdma_allocator *a;
	int near_scattered, limit_fenced, spill, cuda, gpu, fork_copy;

	if (!PyArg_ParseTuple(args, "z#zpO&pO&ppip", &options.device, &device_length, &options.near,
			      &near_scattered, to_size, &options.limit, &limit_fenced, to_size,
			      &options.reserve, &spill, &cuda, &gpu, &fork_copy))
		return NULL;
	if (fork_copy)
		options.flags |= TDMA_OPEN_FORK_COPY;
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
	self->users = 1;
	return (PyObject *)self;
}

static PyObject *allocator_close(PyObject *object, PyObject *unused)
{
	struct allocator_object *self = (struct allocator_object *)object;

	if (!self->closed) {
		self->closed = true;
		allocator_put(self);
	}
	Py_RETURN_NONE;
}

static void allocator_dealloc(PyObject *self)
{
	Py_DECREF(allocator_close(self, NULL));
	free_object(self);
}

static PyObject *none_or_error(int result)
{
	return result ? raise_error(-result, tdma_last_error()) : Py_NewRef(Py_None);
}

static PyObject *allocator_stats(PyObject *object, PyObject *unused)
{
	struct tdma_stats stats = { .size = sizeof(stats) };
	struct allocator_object *self;

	if (!to_allocator(object, &self))
		return NULL;
	tdma_get_stats(self->adapter.allocator, &stats);
	return Py_BuildValue("KKKKKKKKKKKK", stats.allocations, stats.bytes_in_use,
			     stats.peak_bytes_in_use, stats.largest_allocation,
			     stats.bytes_reserved, stats.bytes_limit, stats.largest_free_block,
			     stats.bytes_fenced, stats.bytes_total,
			     __atomic_load_n(&self->adapter.spills, __ATOMIC_RELAXED),
			     __atomic_load_n(&self->adapter.spilled_bytes, __ATOMIC_RELAXED),
			     stats.bytes_imported);
}

static PyObject *allocator_trim(PyObject *object, PyObject *unused)
{
	struct allocator_object *self;
	PyThreadState *state;
	int result;

	if (!to_allocator(object, &self))
		return NULL;
	state = begin_blocking(self);
	result = tdma_trim(self->adapter.allocator);
	end_blocking(self, state);
	return none_or_error(result);
}

static PyObject *allocator_synchronize(PyObject *object, PyObject *args)
{
	struct allocator_object *self;
	PyThreadState *state;
	int timeout_ms, result;

	if (!PyArg_ParseTuple(args, "i", &timeout_ms) || !to_allocator(object, &self))
		return NULL;
	state = begin_blocking(self);
	result = tdma_synchronize(self->adapter.allocator, timeout_ms);
	end_blocking(self, state);
	return none_or_error(result);
}

static PyObject *allocator_record(PyObject *object, PyObject *path)
{
	struct allocator_object *self;
	char *name = NULL;

	if (path != Py_None && PyBytes_AsStringAndSize(path, &name, NULL))
		return NULL;
	if (!to_allocator(object, &self))
		return NULL;
	return none_or_error(tdma_record(self->adapter.allocator, name));
}

static PyObject *allocator_owns(PyObject *object, PyObject *number)
{
	struct allocator_object *self;
	void *ptr;

	if (!to_address(number, &ptr) || !to_allocator(object, &self))
		return NULL;
	return PyBool_FromLong(tdma_owns(self->adapter.allocator, ptr));
}

static PyObject *allocator_device(PyObject *object, PyObject *unused)
{
	struct allocator_object *self;
	const char *path;

	if (!to_allocator(object, &self))
		return NULL;
	path = tdma_device(self->adapter.allocator);
	return path ? PyUnicode_DecodeFSDefault(path) : Py_NewRef(Py_None);
}

/* Never undone: a runtime allocates even after the interpreter has cleared its modules. */
static PyObject *allocator_use(PyObject *object, PyObject *unused)
{
	struct allocator_object *self;

	if (!to_allocator(object, &self))
		return NULL;
	Py_INCREF(object);
	allocator_get(self);
	return PyLong_FromVoidPtr(&self->adapter);
}

static PyMethodDef methods[] = {
	{ "_close", allocator_close, METH_NOARGS, NULL },
	{ "_device", allocator_device, METH_NOARGS, NULL },
	{ "_owns", allocator_owns, METH_O, NULL },
	{ "_record", allocator_record, METH_O, NULL },
	{ "_stats", allocator_stats, METH_NOARGS, NULL },
	{ "_synchronize", allocator_synchronize, METH_VARARGS, NULL },
	{ "_use", allocator_use, METH_NOARGS, "Keep it open for ever. Return its adapter." },
	{ "trim", allocator_trim, METH_NOARGS, "Return unused memory to the pool." },
	{ 0 },
};

static PyMemberDef members[] = {
	{ "_cuda", T_BOOL, offsetof(struct allocator_object, cuda), READONLY, NULL },
	{ "closed", T_BOOL, offsetof(struct allocator_object, closed), READONLY, NULL },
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
