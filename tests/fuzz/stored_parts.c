/* What the backends make of a compiled file's target parts, whose content anyone can forge.
 *
 * An input is a graph, a zero byte, a byte that chooses the device and settings, and answers: each a length
 * byte and that many bytes. The graph is compiled by this build, so its parts fit, and the linker puts a
 * store between the file and the backend that gives the next answer for each part. A cubin is an input by
 * itself. */
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/system/memory.h"
#include "codegen/weights.h"
#include "fuzz.h"
#ifdef SG_HAVE_CUDA
#include "codegen/cuda/stored.h"
#endif

static struct {
    sg_store store;
    const sg_store *file;
    const uint8_t *answer, *end;
    void **given; /* each a block of its own, so that a sanitizer sees a read past it */
    size_t given_count, capacity;
} forger;

static void *give(size_t bytes) {
    void *block = sg_allocate_aligned(bytes);
    if (!block || !SG_RESERVE(forger.given, forger.capacity, forger.given_count + 1)) abort();
    return forger.given[forger.given_count++] = block;
}

/* A part that the file has is filled with the answer, over and over; one that it lacks is the answer. */
static const void *find(const sg_store *store, sg_hash key, size_t *bytes) {
    (void)store;
    if (forger.answer == forger.end) return NULL;
    const uint8_t *answer = forger.answer + 1;
    size_t length = (size_t)sg_min(*forger.answer, forger.end - answer);
    forger.answer = answer + length;
    if (!length) return NULL;
    if (!forger.file->find(forger.file, key, bytes)) *bytes = length;
    uint8_t *part = give(*bytes);
    for (size_t at = 0; at < *bytes; at += length)
        memcpy(part + at, answer, *bytes - at < length ? *bytes - at : length);
    return part;
}

static void reject(const sg_store *store) {
    (void)store;
}

static sg_error *keep(const sg_store *store, sg_hash key, const void *data, size_t bytes) {
    (void)store;
    return forger.file->keep(forger.file, key, data, bytes);
}

static sg_error *check_parameter(const sg_store *store, const void *data) {
    (void)store;
    return forger.file->check_parameter(forger.file, data);
}

static void evict(const sg_store *store, const void *data) {
    (void)store, (void)data;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker sets the names
void __real_sg_weights_use_store(sg_weights *weights, const sg_store *store);
void __wrap_sg_weights_use_store(sg_weights *weights, const sg_store *store);
void __wrap_sg_weights_use_store(sg_weights *weights, const sg_store *store) {
    forger.file = store;
    forger.store = (sg_store){find, reject, keep, check_parameter, evict};
    __real_sg_weights_use_store(weights, forger.answer ? &forger.store : store);
}

#ifdef SG_HAVE_CUDA
/* The kernels are chosen and written by now, and NVRTC would take seconds over them. */
__typeof__(sg_cuda_compile) __wrap_sg_cuda_compile;
sg_error *__wrap_sg_cuda_compile(const sg_cuda_compilation *compilation, const char *const *sources,
                                 size_t count, sg_cubin *cubins) {
    (void)compilation, (void)sources, (void)count, (void)cubins;
    return sg_fail(SG_ERR_DEADLINE, "planned");
}
#endif
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

#ifdef SG_HAVE_CUDA
static const void *find_whole_input(const sg_store *store, sg_hash key, size_t *bytes) {
    (void)store, (void)key;
    *bytes = (size_t)(forger.end - forger.answer);
    return forger.answer;
}

/* Follows the tables as the driver would, which is not told the length. */
static bool read_cubin(void) {
    size_t length;
    const char *cubin =
        sg_cuda_recall_cubin(&(sg_store){.find = find_whole_input, .reject = reject}, "", &length);
    if (!cubin) return false;
    Elf64_Ehdr header;
    memcpy(&header, cubin, sizeof header);
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section;
        memcpy(&section, cubin + header.e_shoff + i * header.e_shentsize, sizeof section);
        if (section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOOS)
            read_bytes(cubin + section.sh_offset, section.sh_size);
    }
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, cubin + header.e_phoff + i * header.e_phentsize, sizeof segment);
        read_bytes(cubin + segment.p_offset, segment.p_filesz);
    }
    return true;
}
#else
static bool read_cubin(void) {
    return false;
}
#endif

static bool plan_for_gpu(const uint8_t *graph, size_t size, unsigned choice) {
    static const char *const architectures[] = {"sm_70", "sm_80", "sm_90", "sm_120"};
    static const sg_precision precisions[] = {SG_PRECISION_F16, SG_PRECISION_F32, SG_PRECISION_TF32,
                                              SG_PRECISION_BF16};
    sg_session_options target = {sizeof target, .threads = 1, .precision = precisions[choice / 4 % 4]};
    sg_save_options options = {sizeof options, &target, architectures[choice % 4]};
    sg_error *error = compile_model(graph, size, &options, "/dev/null");
    bool planned = sg_error_code(error) == SG_ERR_DEADLINE;
    return accepted(error) || planned;
}

/* Small constants are stored only if they are not folded. */
static bool run_on_cpu(const uint8_t *graph, size_t size, bool folds) {
    static const char *const folding = "fold-constants";
    sg_session_options target = {sizeof target, .threads = 1, .disabled_passes = &folding,
                                 .disabled_pass_count = !folds};
    const char *path = as_file("", 0);
    const uint8_t *answers = forger.answer;
    forger.answer = NULL;
    if (!accepted(compile_model(graph, size, &(sg_save_options){sizeof(sg_save_options), &target}, path)))
        return false;
    forger.answer = answers;
    input_file compiled = read_input(path);
    bool ran = accepted(exercise_model(compiled.data, compiled.size, &target));
    free(compiled.data);
    return ran;
}

bool fuzz_target(const uint8_t *data, size_t size) {
    forger.answer = data;
    forger.end = data + size;
    if (size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0) return read_cubin();
    const uint8_t *zero = memchr(data, 0, size);
    if (!zero || forger.end - zero < 2) return false;
    forger.answer = zero + 2;
    size_t graph_size = (size_t)(zero - data);
    unsigned choice = zero[1] / 2U;
    bool taken =
        zero[1] % 2 ? plan_for_gpu(data, graph_size, choice) : run_on_cpu(data, graph_size, choice % 2);
    while (forger.given_count) free(forger.given[--forger.given_count]);
    return taken;
}
