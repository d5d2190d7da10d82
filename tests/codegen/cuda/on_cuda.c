/* Runs a test program with a CUDA device: on_cuda WHERE PROGRAM [ARGUMENT...]
 *
 *   shim                 on the host shim. Then the real NVRTC compiles every kernel that was loaded, for
 * sm_80 and sm_90, unless SYMGRAPH_TEST_NVRTC is 0. gpu                  on a GPU memcheck, racecheck  on a
 * GPU, under that tool of compute-sanitizer
 *
 * The exit status is 77, for "skipped", if the GPU or the tool is missing. */
#include <glob.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text/text.h"
#include "codegen/cuda/driver/driver.h"
#include "cubins.h"

/* NVRTC takes as long to start as to compile a small kernel, so it gets several at a time. */
enum { SKIPPED = 77, KERNELS_PER_UNIT = 24 };

static int report(int status, const char *prefix, sg_error *error) {
    fprintf(stderr, "%s%s\n", prefix, sg_error_message(error));
    sg_error_free(error);
    return status;
}

static int by_text(const void *left, const void *right) {
    return strcmp(sg_text_chars(left), sg_text_chars(right));
}

static void take_file(const char *path, sg_text *text) {
    FILE *file = fopen(path, "re");
    char part[4096];
    for (size_t length; file && (length = fread(part, 1, sizeof part, file)) > 0;)
        sg_text_append(text, part, length);
    if (file) fclose(file);
    unlink(path);
}

/* Only sources with the same includes are joined, so that none can lean on another's. */
static size_t join_sources(sg_text *sources, size_t count, const char **units) {
    size_t unit_count = 0;
    qsort(sources, count, sizeof *sources, by_text);
    for (size_t first = 0, next = 1; first < count; first = next++) {
        const char *text = sg_text_chars(&sources[first]), *body = strstr(text, "#define");
        size_t includes = body ? (size_t)(body - text) + 2 : 0;
        for (; next < count && next - first < KERNELS_PER_UNIT; next++) {
            if (strncmp(sg_text_chars(&sources[first]), sg_text_chars(&sources[next]), includes) != 0) break;
            sg_text_append(&sources[first], sources[next].chars, sources[next].length);
        }
        units[unit_count++] = sg_text_chars(&sources[first]);
    }
    return unit_count;
}

static sg_error *compile_for_real(sg_text *sources, size_t count) {
    const char **units = calloc(count, sizeof *units);
    sg_cubin *cubins = calloc(count, sizeof *cubins);
    if (!units || !cubins) abort();
    sg_error *error = NULL;
    size_t unit_count = join_sources(sources, count, units);
    for (int arch = 80; arch <= 90 && !error; arch += 10) {
        error = compile_cubins(arch, units, unit_count, (int)sysconf(_SC_NPROCESSORS_ONLN), cubins);
        for (size_t i = 0; i < unit_count; i++) free(cubins[i].bytes);
    }
    if (!error) printf("NVRTC compiled %zu kernels for sm_80 and sm_90\n", count);
    free(units);
    free(cubins);
    return error;
}

/* Empties the folder. */
static int check_sources(const char *folder, bool compile) {
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/*.cu", folder);
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        return report(1, "", sg_fail(SG_ERR_INTERNAL, "no kernel was loaded"));
    sg_text *sources = calloc(found.gl_pathc, sizeof *sources);
    if (!sources) abort();
    for (size_t i = 0; i < found.gl_pathc; i++) take_file(found.gl_pathv[i], &sources[i]);
    sg_error *error = compile ? compile_for_real(sources, found.gl_pathc) : NULL;
    for (size_t i = 0; i < found.gl_pathc; i++) sg_text_release(&sources[i]);
    free(sources);
    globfree(&found);
    return error ? report(1, "", error) : 0;
}

static int run_on_shim(char **command) {
    char folder[] = SG_SHIM_FOLDER "/sources-XXXXXX", libraries[2 * PATH_MAX];
    const char *inherited = getenv("LD_LIBRARY_PATH"), *wish = getenv("SYMGRAPH_TEST_NVRTC");
    snprintf(libraries, sizeof libraries, SG_SHIM_FOLDER "%s%s", inherited ? ":" : "",
             inherited ? inherited : "");
    if (!mkdtemp(folder)) return report(1, "", sg_fail(SG_ERR_IO, "cannot make %s", folder));
    /* The loader has read its path already, so this process still finds the real NVRTC. */
    setenv("LD_LIBRARY_PATH", libraries, true);
    setenv("SYMGRAPH_SHIM_SOURCES", folder, true);
    setenv("SYMGRAPH_SHIM_ARCH", "80", false);
    pid_t child;
    int status = 1, version;
    if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) == 0) waitpid(child, &status, 0);
    sg_error *unavailable = wish && strcmp(wish, "0") == 0
                                ? sg_fail(SG_ERR_DEVICE, "SYMGRAPH_TEST_NVRTC is 0")
                                : nvrtc_version(&version);
    int checked = check_sources(folder, status == 0 && !unavailable);
    if (unavailable) report(0, "The kernels were not compiled for a GPU: ", unavailable);
    rmdir(folder);
    return status == 0 ? checked : WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

static int run_on_gpu(const char *where, char **command, int count) {
    const sg_cuda_driver *driver;
    sg_error *missing = sg_cuda_open_driver(&driver);
    if (missing) return report(SKIPPED, "Skipped: ", missing);
    if (strcmp(where, "gpu") == 0) {
        execvp(command[0], command);
        return report(1, "", sg_fail(SG_ERR_IO, "cannot run %s", command[0]));
    }
    /* The library checks every call itself, and one test runs out of memory on purpose. */
    const char *options[] = {
        "compute-sanitizer",     "--tool", where, "--error-exitcode=1", "--target-processes=all",
        "--report-api-errors=no"};
    char **line = calloc(SG_COUNT_OF(options) + (size_t)count + 1, sizeof *line);
    if (!line) abort();
    memcpy(line, options, sizeof options);
    memcpy(line + SG_COUNT_OF(options), command, (size_t)count * sizeof *line);
    setenv("CK_FORK", "no", true);
    execvp(line[0], line);
    execv("/usr/local/cuda/bin/compute-sanitizer", line);
    free(line);
    return report(SKIPPED, "Skipped: ", sg_fail(SG_ERR_DEVICE, "compute-sanitizer is not installed"));
}

int main(int argc, char **argv) {
    if (argc < 3)
        return report(2, "",
                      sg_fail(SG_ERR_INVALID, "usage: on_cuda shim|gpu|memcheck|racecheck PROGRAM..."));
    setenv("SYMGRAPH_TEST_DEVICES", "cuda", true);
    setenv("SYMGRAPH_CACHE_DIR", SG_SHIM_FOLDER "/cache", false);
    return strcmp(argv[1], "shim") == 0 ? run_on_shim(argv + 2) : run_on_gpu(argv[1], argv + 2, argc - 2);
}
