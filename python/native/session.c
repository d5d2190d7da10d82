/* _native.Session. */
#include "native.h"

typedef struct session_object {
    PyObject ob_base;
    sg_session *session;
    model_object *model;
    bool busy; /* guarded by the GIL */
} session_object;

static void session_free(PyObject *object) {
    session_object *self = (session_object *)object;
    /* Only in a forked child, whose parent was running it on another thread: its state is half made. */
    if (!self->busy) {
        sg_session_free(self->session);
        Py_DECREF(self->model);
    }
    PyObject_Free(self);
}

PyObject *session_create(PyObject *model, PyObject *settings) {
    session_object *self = (session_object *)PyType_GenericAlloc(&session_type, 0);
    if (!self) return NULL;
    self->model = (model_object *)Py_NewRef(model);
    sg_session_options options;
    call_memory *memory = PyList_New(0);
    if (memory && read_session_options(memory, settings, &options)) {
        sg_session *session;
        sg_error *error;
        WITHOUT_GIL(error = sg_session_create(self->model->model, &options, &session));
        if (error)
            raise_error(error);
        else
            self->session = session;
    }
    Py_XDECREF(memory);
    if (!self->session) Py_CLEAR(self);
    return (PyObject *)self;
}

static bool claim(session_object *self) {
    if (self->busy) {
        PyErr_SetString(PyExc_RuntimeError,
                        "another thread is using this session; Model.run is safe on any thread");
        return false;
    }
    self->busy = true;
    return true;
}

static PyObject *run_claimed(session_object *self, const sg_tensor **inputs, size_t count,
                             const sg_run_options *options) {
    sg_error *error;
    WITHOUT_GIL(error = sg_session_run(self->session, inputs, count, NULL, 0, options));
    if (error) return raise_error(error);
    PyObject *outputs = PyList_New(0);
    for (size_t i = 0; outputs && i < sg_model_count(self->model->model, SG_LIST_OUTPUTS); i++) {
        sg_tensor *tensor = NULL;
        error = sg_session_take_output(self->session, i, &tensor);
        append_item(&outputs, adopt_tensor(error, tensor, (PyObject *)self->model));
    }
    return outputs;
}

static PyObject *run(PyObject *object, PyObject *args) {
    session_object *self = (session_object *)object;
    sg_run_options options = {.size = sizeof options};
    PyObject *given;
    int on_device;
    if (!PyArg_ParseTuple(args, "O!dp", &PyTuple_Type, &given, &options.timeout_ms, &on_device)) return NULL;
    options.outputs_on_device = on_device;
    size_t count = (size_t)PyTuple_Size(given);
    const sg_tensor **inputs = PyMem_Calloc(count + 1, sizeof(const sg_tensor *));
    if (!inputs) return PyErr_NoMemory();
    /* The library refuses an input that is missing. */
    for (size_t i = 0; i < count; i++) {
        PyObject *input = PyTuple_GetItem(given, (Py_ssize_t)i);
        if (Py_IS_TYPE(input, &tensor_type)) inputs[i] = ((tensor_object *)input)->tensor;
    }
    PyObject *outputs = NULL;
    if (claim(self)) {
        outputs = run_claimed(self, inputs, count, &options);
        self->busy = false;
    }
    PyMem_Free(inputs);
    return outputs;
}

static PyObject *trim(PyObject *object, PyObject *unused) {
    (void)unused;
    session_object *self = (session_object *)object;
    if (!claim(self)) return NULL;
    WITHOUT_GIL(sg_session_trim(self->session));
    self->busy = false;
    Py_RETURN_NONE;
}

static PyObject *notes(PyObject *object, PyObject *unused) {
    (void)unused;
    const sg_session *session = ((session_object *)object)->session;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < sg_session_note_count(session); i++)
        append_item(&list, decode_name(sg_session_note(session, i)));
    return list;
}

PyTypeObject session_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "symgraph._native.Session",
    .tp_basicsize = sizeof(session_object),
    .tp_dealloc = session_free,
    .tp_methods =
        (PyMethodDef[]){
            {"run", run, METH_VARARGS}, {"trim", trim, METH_NOARGS}, {"notes", notes, METH_NOARGS}, {0}},
};
