// SPDX-License-Identifier: MIT
/* Memory that other libraries view without copying, through the buffer protocol or DLPack. */
#include "memory.h"

#include <fcntl.h>
#include <structmember.h>
#include <unistd.h>

struct buffer_object {
	PyObject ob_base;
	struct memory *memory;
	int fd;			/* a shared buffer's file, or -1 */
	bool closed;
	bool outlives_close;	/* a consumer may use the memory for as long as it holds this */
};

/* What to allocate: a buffer, a new anonymous file if @shared, or else the file @fd. */
struct request {
	size_t size, align;
	int zero, timeout_ms, fd;
	bool shared;
};

/* Returns NULL, with an exception, if @object is closed. */
static struct memory *memory_of(PyObject *object)
{
	struct buffer_object *self = (struct buffer_object *)object;

	if (!self->closed)
		return self->memory;
	PyErr_SetString(PyExc_ValueError, "the buffer is closed");
	return NULL;
}

static struct buffer_object *new_object(PyTypeObject *type)
{
	struct buffer_object *self = (struct buffer_object *)type->tp_alloc(type, 0);

	if (self)
		self->fd = -1;
	return self;
}

static void *allocate(struct allocator_object *allocator, struct request *request, int timeout_ms)
{
	unsigned int flags = request->zero ? TDMA_ALLOC_ZERO : 0;
	struct tdma_allocator *a = allocator->adapter.allocator;
	PyThreadState *state;
	void *data;

	if (request->fd < 0 && !request->shared && !timeout_ms)
		return tdma_alloc_flags(a, request->size, request->align, flags);
	state = begin_blocking(allocator);
	if (request->shared)
		data = tdma_alloc_shared(a, request->size, &request->fd);
	else if (request->fd >= 0)
		data = tdma_import(a, request->fd, 0);
	else
		data = tdma_alloc_wait(a, request->size, request->align, flags, timeout_ms);
	end_blocking(allocator, state);
	return data;
}

static struct memory *new_memory(struct allocator_object *allocator, struct request *request)
{
	struct memory *memory = malloc(sizeof(*memory));
	void *data;

	if (!memory) {
		PyErr_NoMemory();
		return NULL;
	}
	/* A finalizer could close the allocator. */
	allocator_get(allocator);
	data = allocate(allocator, request, 0);
	if (!data && collect_garbage())
		data = allocate(allocator, request, request->timeout_ms);
	if (!data)
		raise_error(errno, tdma_last_error());
	allocator_put(allocator);
	if (!data) {
		free(memory);
		return NULL;
	}
	*memory = (struct memory){
		.refcount = 1,
		.data = data,
		.size = tdma_requested_size(data),
		.stride = 1,
		.readonly = request->fd >= 0 &&
			    (fcntl(request->fd, F_GETFL) & O_ACCMODE) == O_RDONLY,
	};
	return memory;
}

/* On success, the buffer owns the request's descriptor. */
static PyObject *new_buffer(void *type, struct allocator_object *allocator, struct request *request)
{
	struct memory *memory = new_memory(allocator, request);
	struct buffer_object *self = memory ? new_object(type) : NULL;

	if (!self) {
		put_memory(memory);
		if (memory && request->shared)
			close(request->fd);
		return NULL;
	}
	self->memory = memory;
	self->fd = request->fd;
	return (PyObject *)self;
}

static PyObject *buffer_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
	struct request request = { .fd = -1 };
	struct allocator_object *allocator;

	if (!PyArg_ParseTuple(args, "O&O&O&pi", to_allocator, &allocator, to_size, &request.size,
			      to_size, &request.align, &request.zero, &request.timeout_ms))
		return NULL;
	return new_buffer(type, allocator, &request);
}

static PyObject *buffer_create(PyObject *type, PyObject *args)
{
	struct request request = { .fd = -1, .shared = true };
	struct allocator_object *allocator;

	if (!PyArg_ParseTuple(args, "O&O&", to_allocator, &allocator, to_size, &request.size))
		return NULL;
	return new_buffer(type, allocator, &request);
}

static PyObject *buffer_import(PyObject *type, PyObject *args)
{
	struct allocator_object *allocator;
	struct request request = { 0 };
	PyObject *buffer;
	int fd;

	if (!PyArg_ParseTuple(args, "O&i", to_allocator, &allocator, &fd))
		return NULL;
	request.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (request.fd < 0)
		return PyErr_SetFromErrno(PyExc_OSError);
	buffer = new_buffer(type, allocator, &request);
	if (!buffer)
		close(request.fd);
	return buffer;
}

static PyObject *buffer_close(PyObject *object, PyObject *unused)
{
	struct buffer_object *self = (struct buffer_object *)object;

	if (self->fd >= 0)
		close(self->fd);
	self->fd = -1;
	self->closed = true;
	if (!self->outlives_close) {
		put_memory(self->memory);
		self->memory = NULL;
	}
	Py_RETURN_NONE;
}

static void buffer_dealloc(PyObject *object)
{
	((struct buffer_object *)object)->outlives_close = false;
	Py_DECREF(buffer_close(object, NULL));
	free_object(object);
}

static Py_ssize_t buffer_length(PyObject *self)
{
	struct memory *memory = memory_of(self);

	return memory ? memory->size : -1;
}

/*
 * Some consumers release their view at once, and then only hold an object. PyTorch holds the
 * view's, so that is a twin, which close() does not reach. numpy.ndarray(buffer=) holds the
 * buffer itself, and is known by asking for any contiguous layout.
 */
static int buffer_view(PyObject *object, Py_buffer *view, int flags)
{
	struct buffer_object *twin = new_object(buffer_type);
	struct memory *memory = twin ? memory_of(object) : NULL;
	int result = -1;

	view->obj = NULL;
	if (memory) {
		twin->memory = get_memory(memory);
		result = PyBuffer_FillInfo(view, (PyObject *)twin, memory->data, memory->size,
					   memory->readonly, flags);
	}
	if (!result && (flags & PyBUF_ANY_CONTIGUOUS) == PyBUF_ANY_CONTIGUOUS)
		((struct buffer_object *)object)->outlives_close = true;
	Py_XDECREF(twin);
	return result;
}

/* That this exists makes numpy.frombuffer() keep its view. */
static void buffer_release_view(PyObject *object, Py_buffer *view)
{
}

static PyObject *buffer_is_idle(PyObject *self, PyObject *unused)
{
	struct memory *memory = memory_of(self);

	if (!memory)
		return NULL;
	return PyBool_FromLong(memory->refcount == 1 && !tdma_is_fenced(memory->data));
}

static PyObject *buffer_dmabuf(PyObject *self, PyObject *args)
{
	struct memory *memory;
	int readonly, fd, err;

	if (!PyArg_ParseTuple(args, "p", &readonly))
		return NULL;
	memory = memory_of(self);
	if (!memory)
		return NULL;
	err = -tdma_export(memory->data, readonly || memory->readonly ? TDMA_EXPORT_READ_ONLY : 0,
			   &fd);
	return err ? raise_error(err, tdma_last_error()) : PyLong_FromLong(fd);
}

static PyObject *buffer_legacy(PyObject *self, PyObject *unused)
{
	struct memory *memory = memory_of(self);

	if (memory && memory->readonly)
		return PyErr_Format(PyExc_BufferError, "a read-only buffer needs DLPack 1.0");
	return memory ? export_legacy(memory) : NULL;
}

static PyObject *buffer_versioned(PyObject *self, PyObject *copied)
{
	struct memory *memory = memory_of(self);

	return memory ? export_versioned(memory, copied == Py_True) : NULL;
}

static PyMethodDef methods[] = {
	{ "_create", buffer_create, METH_VARARGS | METH_CLASS, NULL },
	{ "_export_dmabuf", buffer_dmabuf, METH_VARARGS, NULL },
	{ "_export_legacy", buffer_legacy, METH_NOARGS, NULL },
	{ "_export_versioned", buffer_versioned, METH_O, NULL },
	{ "_import", buffer_import, METH_VARARGS | METH_CLASS, NULL },
	{ "_is_idle", buffer_is_idle, METH_NOARGS, "Whether it has no view and no pending fence." },
	{ "close", buffer_close, METH_NOARGS, "Free the memory, once no view of it is left." },
	{ 0 },
};

static PyMemberDef members[] = {
	{ "_fd", T_INT, offsetof(struct buffer_object, fd), READONLY, NULL },
	{ "closed", T_BOOL, offsetof(struct buffer_object, closed), READONLY, NULL },
	{ 0 },
};

static PyType_Slot slots[] = {
	{ Py_tp_new, buffer_new },
	{ Py_tp_dealloc, buffer_dealloc },
	{ Py_tp_methods, methods },
	{ Py_tp_members, members },
	{ Py_sq_length, buffer_length },
	{ Py_bf_getbuffer, buffer_view },
	{ Py_bf_releasebuffer, buffer_release_view },
	{ 0 },
};

PyType_Spec buffer_spec = {
	.name = "tdma._native.Buffer",
	.basicsize = sizeof(struct buffer_object),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
	.slots = slots,
};
