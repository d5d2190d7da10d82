/* What the runtime asks of a backend. A backend sees straight-line primitives only.
 *
 * A device and a program are immutable and shared by threads. A stream belongs to one session, and so to one
 * thread at a time; it owns the arena that all its instances share. An instance is a program bound to a
 * stream. Each object is freed before those it was made from. */
#pragma once

#include "base/system/deadline.h"
#include "codegen/budget.h"
#include "codegen/store.h"
#include "codegen/switches.h"

typedef struct sg_weights sg_weights;
typedef struct sg_device sg_device;
typedef struct sg_program sg_program;
typedef struct sg_stream sg_stream;
typedef struct sg_instance sg_instance;

typedef struct sg_compile_options {
    sg_precision precision;
    int threads;                 /* at least 1 */
    bool shares_cores;           /* concurrent runs that set this divide `threads` among them */
    bool tune;                   /* time the candidates for each step, and remember the winners */
    sg_weights *weights;         /* outlives the program */
    struct sg_dump *dump;        /* optional: receives listings of what was compiled */
    unsigned switched_off;       /* a set of sg_switch */
    sg_budget *budget;           /* optional: caps the computed constants, and is not kept in the program */
    const sg_deadline *deadline; /* optional: ends the compilation, and is not kept in the program */
    sg_kernels kernels;
    sg_tuning_progress *tuning_progress; /* optional */
    void *tuning_context;
    /* These sizes may not come again, so compiling must take far less time than a run. The kernels may be
     * slower for it. */
    bool any_size;
    bool expects_other_sizes; /* without `any_size`: the backend may get ready for them in the background */
} sg_compile_options;

typedef struct sg_step_report {
    const char *source; /* the graph node */
    const char *primitive;
    const char *implementation;
    double flops, bytes;
    const char *sources; /* optional: see sg_step_info */
} sg_step_report;

/* Owned by the program. */
typedef struct sg_program_report {
    int32_t step_count;
    const sg_step_report *steps;
    size_t arena_bytes;
    size_t own_bytes; /* what the program holds, shared weights aside */
} sg_program_report;

typedef enum sg_copy_kind {
    SG_COPY_TO_DEVICE,
    SG_COPY_TO_HOST,
    SG_COPY_WITHIN_DEVICE,
    SG_COPY_INPUT, /* to the device, and into memory that no queued work uses, so it may overtake that work */
} sg_copy_kind;

/* `height` rows of `width` bytes, within the device's memory. A pitch is the distance between rows. */
typedef struct sg_row_copy {
    char *to;
    const char *from;
    size_t to_pitch, from_pitch, width, height;
} sg_row_copy;

enum { SG_DEVICE_ALIGNMENT = 16 };

typedef struct sg_backend {
    const char *name;
    sg_memory memory; /* where `run` expects inputs and outputs */
    unsigned passes;  /* the sg_pass set that suits it */

    /* The error says exactly what is missing. */
    sg_error *(*open)(int index, sg_device **device);
    /* Optional: a device of that architecture which need not exist. Its programs only fill the store. */
    sg_error *(*open_absent)(const char *arch, sg_device **device);
    void (*close)(sg_device *device);
    /* Optional: whether a fault has made the device unusable for the rest of the process. Any thread. */
    bool (*has_failed)(const sg_device *device);
    /* Appends the facts about the machine that a compiled file's target parts depend on. A backend without
     * this stores none. */
    void (*describe)(const sg_device *device, sg_text *text);

    /* Optional: fails if the device cannot follow this choice of kernels in this precision. */
    sg_error *(*check_kernels)(sg_kernels kernels, sg_precision precision);
    /* Optional: NULL if the device has the precision, or else a static note that float32 takes its place. */
    const char *(*precision_lack)(const sg_device *device, sg_precision precision);

    /* The IR must outlive the program. */
    sg_error *(*compile)(sg_device *device, const sg_ir *ir, const sg_compile_options *options,
                         sg_program **program);
    /* Optional: whether a new shape is to be compiled without `any_size` on this device. */
    bool (*specialises_new_shapes)(const sg_device *device);
    /* Optional, for a program that was compiled with `any_size`. The first call starts to build, in the
     * background, what compiling its IR without that would wait for. Returns whether that is ready. Any
     * thread.
     */
    bool (*specialise)(sg_program *program, const sg_compile_options *options);
    const sg_program_report *(*report)(const sg_program *program);
    void (*free_program)(sg_program *program);

    sg_error *(*create_stream)(sg_device *device, sg_stream **stream);
    void (*free_stream)(sg_stream *stream);
    /* Grows the stream's arena as needed; earlier instances stay valid. */
    sg_error *(*instantiate)(sg_stream *stream, const sg_program *program, sg_instance **instance);
    void (*free_instance)(sg_instance *instance);
    /* Waits, and frees the arena. Instances stay valid: a run grows it again. */
    void (*release_arena)(sg_stream *stream);

    /* `run` and `copy` may only queue their work, in order; `finish` waits for it and reports a failed check.
     * Buffers are dense, row-major, do not overlap, and stay valid until then; in device memory they are
     * aligned to SG_DEVICE_ALIGNMENT. A copy from host memory that is not pinned has read it on return. With
     * `step_ms`, `run` times each step and waits. Repeated runs allocate nothing. */
    sg_error *(*run)(sg_instance *instance, const void *const *inputs, void *const *outputs, double *step_ms);
    sg_error *(*copy)(sg_stream *stream, void *to, const void *from, size_t bytes, sg_copy_kind kind);
    sg_error *(*finish)(sg_stream *stream);
    /* These are queued like `copy`, and need no alignment. */
    sg_error *(*copy_rows)(sg_stream *stream, const sg_row_copy *rows);
    sg_error *(*clear)(sg_stream *stream, void *data, size_t bytes);

    /* Optional. Between these two calls, one run is queued on the caller's stream, behind earlier runs.
     * `borrow_stream` waits until at most the latest earlier run is unfinished. `give_back_stream` waits
     * until the host's inputs have been read, or acts as `finish` if the host has more to do, such as
     * reporting a check. Call `finish` before queueing work on the session's own stream again. */
    sg_error *(*borrow_stream)(sg_stream *stream, void *borrowed);
    sg_error *(*give_back_stream)(sg_stream *stream);

    /* Optional: from now on, `run` ends early once this deadline has passed. It outlives the stream, and
     * its time may change between runs. */
    void (*set_deadline)(sg_stream *stream, const sg_deadline *deadline);

    /* Optional: sets how many threads `copy` may use on the host. The default is one. */
    void (*allow_copy_threads)(sg_stream *stream, int threads);

    /* Optional: by the device's clock, the time from the first to the last work before the latest `finish`.
     * Measured only after `time_stream` has switched it on. */
    sg_error *(*time_stream)(sg_stream *stream, bool on);
    double (*device_ms)(const sg_stream *stream);

    /* Memory of the backend's kind; any thread. */
    sg_error *(*allocate)(sg_device *device, size_t bytes, void **data);
    void (*release)(sg_device *device, void *data);
    /* Optional: likewise, host memory that the device copies to and from at full speed. */
    sg_error *(*allocate_pinned)(sg_device *device, size_t bytes, void **data);
    void (*release_pinned)(sg_device *device, void *data);
} sg_backend;

extern const sg_backend sg_reference_backend, sg_cpu_backend, sg_cuda_backend;
