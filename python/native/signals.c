/* Python handles a signal only between its own instructions, so during a run SIGINT passes through here. */
#include "native.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

static sg_session *_Atomic watched;
static atomic_int handling; /* on any thread */
static atomic_bool came;
static struct sigaction pythons;

static void on_sigint(int number) {
    handling++;
    pythons.sa_handler(number);
    sg_session *session = watched;
    if (session) {
        came = true;
        sg_session_interrupt(session);
    }
    handling--;
}

/* A program's own handler might only set a flag, in which case the run must go on. */
static bool raises_keyboard_interrupt(void) {
    static PyObject *get_handler, *default_handler;
    if (!default_handler) {
        /* The `signal` module's wrapper takes longer than a small model's run. */
        PyObject *module = PyImport_ImportModule("_signal");
        get_handler = module ? PyObject_GetAttrString(module, "getsignal") : NULL;
        default_handler = get_handler ? PyObject_GetAttrString(module, "default_int_handler") : NULL;
        Py_XDECREF(module);
    }
    PyObject *handler = default_handler ? PyObject_CallFunction(get_handler, "i", SIGINT) : NULL;
    bool raises = handler && handler == default_handler;
    Py_XDECREF(handler);
    PyErr_Clear();
    return raises;
}

bool watch_ctrl_c(sg_session *session) {
    struct sigaction action;
    if (!raises_keyboard_interrupt() || sigaction(SIGINT, NULL, &action) != 0) return false;
    /* Another library may have replaced Python's handler, and a forked child may have inherited ours. */
    if (action.sa_flags & SA_SIGINFO || action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
        return false;
    if (action.sa_handler != on_sigint) pythons = action;
    action.sa_handler = on_sigint;
    came = false;
    watched = session;
    sigaction(SIGINT, &action, NULL);
    return true;
}

bool unwatch_ctrl_c(void) {
    sigaction(SIGINT, &pythons, NULL);
    sg_session *session = atomic_exchange(&watched, NULL);
    while (handling > 0) sched_yield();
    sg_session_clear_interrupt(session);
    return came;
}
