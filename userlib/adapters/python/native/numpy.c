// SPDX-License-Identifier: MIT
/*
 * NumPy's memory handler. It uses three entries of NumPy's C API table by index. They have not
 * moved since 1.22, so this builds without NumPy's headers and works with any later version.
 */
#include "native.h"

#define CAPSULE_NAME	"mem_handler"
#define SET_HANDLER	304
#define DEFAULT_HANDLER	306

/* Laid out as PyDataMem_Handler. */
struct handler {
	char name[127];
	uint8_t version;
	struct {
		void *context;
		void *(*malloc)(void *context, size_t size);
		void *(*calloc)(void *context, size_t count, size_t size);
		void *(*realloc)(void *context, void *ptr, size_t size);
		void (*free)(void *context, void *ptr, size_t size);
	};
};

/* NumPy's own handler, for spilled arrays and those allocated before ours was installed. */
static const struct handler *original;
static PyObject *default_capsule;
static PyObject *(*set_handler)(PyObject *capsule);

static void *spill(struct tdma_adapter *adapter, size_t size, bool zero)
{
	if (!tdma_adapter_may_spill(adapter))
		return NULL;
	return tdma_adapter_count_spill(adapter,
					zero ? original->calloc(original->context, size, 1) :
					       original->malloc(original->context, size), size);
}

/* Not before a spill: a full collection for each array would be far slower than spilling. */
static bool made_room(const struct tdma_adapter *adapter)
{
	return !adapter->may_spill && collect_garbage();
}

static void *allocate(struct tdma_adapter *adapter, size_t size, bool zero)
{
	unsigned int flags = zero ? TDMA_ALLOC_ZERO : 0;
	void *ptr = tdma_adapter_alloc(adapter, size, 0, flags);

	if (!ptr && made_room(adapter))
		ptr = tdma_adapter_alloc(adapter, size, 0, flags);
	return ptr ?: spill(adapter, size, zero);
}

static void *array_malloc(void *adapter, size_t size)
{
	return allocate(adapter, size, false);
}

static void *array_calloc(void *adapter, size_t count, size_t size)
{
	if (__builtin_mul_overflow(count, size, &size))
		return NULL;
	return allocate(adapter, size, true);
}

static void *array_realloc(void *context, void *ptr, size_t size)
{
	size_t old_size = tdma_requested_size(ptr);
	struct tdma_adapter *adapter = context;
	void *moved;

	if (!ptr)
		return array_malloc(adapter, size);
	if (!old_size && !tdma_owns(NULL, ptr))
		return original->realloc(original->context, ptr, size);
	moved = tdma_realloc(adapter->allocator, ptr, size, 0);
	if (!moved && made_room(adapter))
		moved = tdma_realloc(adapter->allocator, ptr, size, 0);
	if (moved)
		return moved;
	moved = spill(adapter, size, false);
	if (moved) {
		memcpy(moved, ptr, Py_MIN(old_size, size));
		tdma_free(ptr);
	}
	return moved;
}

static void array_free(void *adapter, void *ptr, size_t size)
{
	if (tdma_free(ptr))
		original->free(original->context, ptr, size);
}

/* An "O&" converter that sets the three variables above from NumPy's _ARRAY_API, once. */
static int load_api(PyObject *capsule, void *unused)
{
	void **table;

	if (original)
		return 1;
	table = PyCapsule_GetPointer(capsule, NULL);
	if (!table)
		return 0;
	set_handler = table[SET_HANDLER];
	default_capsule = *(PyObject **)table[DEFAULT_HANDLER];
	original = PyCapsule_GetPointer(default_capsule, CAPSULE_NAME);
	return !!original;
}

static void delete_handler(PyObject *capsule)
{
	struct allocator_object *allocator = PyCapsule_GetContext(capsule);

	PyMem_Free(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
	allocator_put(allocator);
	Py_DECREF(allocator);
}

/* Each array holds its handler's capsule, which holds the allocator. */
PyObject *numpy_handler(PyObject *module, PyObject *args)
{
	struct allocator_object *allocator;
	struct handler *handler;
	PyObject *capsule;

	if (!PyArg_ParseTuple(args, "O&", to_allocator, &allocator))
		return NULL;
	handler = PyMem_Malloc(sizeof(*handler));
	if (!handler)
		return PyErr_NoMemory();
	*handler = (struct handler){
		"tdma", 1,
		{ &allocator->adapter, array_malloc, array_calloc, array_realloc, array_free },
	};
	capsule = PyCapsule_New(handler, CAPSULE_NAME, delete_handler);
	if (!capsule) {
		PyMem_Free(handler);
		return NULL;
	}
	allocator_get(allocator);
	PyCapsule_SetContext(capsule, Py_NewRef(allocator));
	return capsule;
}

PyObject *numpy_set_handler(PyObject *module, PyObject *args)
{
	PyObject *capsule;

	if (!PyArg_ParseTuple(args, "O&O", load_api, NULL, &capsule))
		return NULL;
	return PyCapsule_GetPointer(capsule, CAPSULE_NAME) ? set_handler(capsule) : NULL;
}

/*
 * NumPy sets a handler only for the current context, and new threads start with the default. So
 * change the default capsule itself. Existing arrays are then resized and freed through our
 * functions, which pass them on to the original handler.
 */
PyObject *numpy_set_default(PyObject *module, PyObject *args)
{
	PyObject *capsule;
	void *handler;

	if (!PyArg_ParseTuple(args, "O&O", load_api, NULL, &capsule))
		return NULL;
	handler = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
	if (!handler || PyCapsule_SetPointer(default_capsule, handler))
		return NULL;
	/* Never freed: another thread may still be running this handler when it is replaced. */
	Py_INCREF(capsule);
	Py_RETURN_NONE;
}
