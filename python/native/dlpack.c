/* Tensors to and from DLPack's capsules. Whoever takes a capsule's tensor renames the capsule. */
#include "native.h"

#include "base/dlpack.h"

static const char versioned_name[] = "dltensor_versioned", legacy_name[] = "dltensor";

PyObject *tensor_from_capsule(PyObject *module, PyObject *capsule) {
    (void)module;
    bool versioned = PyCapsule_IsValid(capsule, versioned_name);
    void *managed = PyCapsule_GetPointer(capsule, versioned ? versioned_name : legacy_name);
    if (!managed) return NULL;
    sg_tensor *tensor = NULL;
    sg_error *error =
        versioned ? sg_tensor_from_dlpack(managed, &tensor) : sg_tensor_from_dlpack_legacy(managed, &tensor);
    if (!error) PyCapsule_SetName(capsule, versioned ? "used_dltensor_versioned" : "used_dltensor");
    return adopt_tensor(error, tensor, NULL);
}

/* The library hands a tensor over once, but Python may ask often, so each export is a copy of one description
 * that holds a reference to the object. */
typedef struct export {
    union {
        struct DLManagedTensorVersioned versioned;
        struct DLManagedTensor legacy;
    };
    PyObject *owner;
}
export;

static void end_export(export *e) {
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(e->owner);
        PyGILState_Release(state);
    }
    free(e);
}

static void delete_versioned(struct DLManagedTensorVersioned *managed) {
    end_export(managed->context);
}

static void delete_legacy(struct DLManagedTensor *managed) {
    end_export(managed->context);
}

static void free_capsule(PyObject *capsule) {
    const char *name = PyCapsule_GetName(capsule);
    if (name == versioned_name || name == legacy_name) end_export(PyCapsule_GetPointer(capsule, name));
}

static const struct DLManagedTensorVersioned *describe(PyObject *object) {
    tensor_object *self = (tensor_object *)object;
    sg_error *error = self->managed ? NULL : sg_tensor_to_dlpack(self->tensor, &self->managed);
    if (error) raise_error(error);
    return self->managed;
}

PyObject *tensor_to_capsule(PyObject *self, PyObject *versioned) {
    const struct DLManagedTensorVersioned *managed = describe(self);
    if (!managed) return NULL;
    export *e = malloc(sizeof *e);
    if (!e) return PyErr_NoMemory();
    if (versioned == Py_True) {
        e->versioned = *managed;
        e->versioned.context = e;
        e->versioned.deleter = delete_versioned;
    } else {
        e->legacy = (struct DLManagedTensor){.array = managed->array, .context = e, .deleter = delete_legacy};
    }
    e->owner = Py_NewRef(self);
    PyObject *capsule = PyCapsule_New(e, versioned == Py_True ? versioned_name : legacy_name, free_capsule);
    if (!capsule) end_export(e);
    return capsule;
}

PyObject *tensor_dlpack_device(PyObject *self, PyObject *unused) {
    (void)unused;
    const struct DLManagedTensorVersioned *managed = describe(self);
    if (!managed) return NULL;
    return Py_BuildValue("ii", managed->array.device_kind, managed->array.device_number);
}
