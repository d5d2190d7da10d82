#include "base/system/affinity.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/shape.h"

enum { MOST_RUNTIMES = 8 };

/* Python packages each bring their own copy, so a process can have several. */
typedef struct runtimes {
    char *paths[MOST_RUNTIMES];
    int count;
} runtimes;

/* The combined places of all OpenMP runtimes. */
typedef struct places {
    cpu_set_t cores;
    int process_cores; /* how many the process had before it was bound */
    bool hold_caller;
} places;

static bool binding_is_asked_for(void) {
    return getenv("OMP_PROC_BIND") || getenv("OMP_PLACES") || getenv("GOMP_CPU_AFFINITY") ||
           getenv("KMP_AFFINITY");
}

/* This runs under the loader's lock, where dlopen could deadlock. */
static int note_runtime(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    runtimes *found = context;
    const char *path = object->dlpi_name;
    if (strstr(path, "/libgomp") || strstr(path, "/libomp") || strstr(path, "/libiomp"))
        found->paths[found->count++] = strdup(path);
    return found->count == MOST_RUNTIMES;
}

static void add_places(void *runtime, const cpu_set_t *callers, places *all) {
    int (*process_cores)(void) = dlsym(runtime, "omp_get_num_procs");
    int (*place_count)(void) = dlsym(runtime, "omp_get_num_places");
    int (*place_size)(int) = dlsym(runtime, "omp_get_place_num_procs");
    void (*place_cores)(int, int *) = dlsym(runtime, "omp_get_place_proc_ids");
    if (!process_cores || !place_count || !place_size || !place_cores) return;
    all->process_cores = (int)sg_max(all->process_cores, process_cores());
    for (int i = 0; i < place_count(); i++) {
        int ids[CPU_SETSIZE], size = place_size(i);
        if (size > CPU_SETSIZE) continue;
        cpu_set_t place = {0};
        place_cores(i, ids);
        for (int j = 0; j < size; j++) CPU_SET(ids[j], &place);
        all->hold_caller |= CPU_EQUAL(&place, callers);
        CPU_OR(&all->cores, &all->cores, &place);
    }
}

static places openmp_places(const cpu_set_t *callers) {
    runtimes found = {0};
    places all = {0};
    dl_iterate_phdr(note_runtime, &found);
    for (int i = 0; i < found.count; i++) {
        void *runtime = found.paths[i] ? dlopen(found.paths[i], RTLD_LAZY | RTLD_NOLOAD) : NULL;
        free(found.paths[i]);
        if (!runtime) continue;
        add_places(runtime, callers, &all);
        dlclose(runtime);
    }
    return all;
}

bool sg_usable_cores(cpu_set_t *cores) {
    if (sched_getaffinity(0, sizeof *cores, cores) != 0) return false;
    if (!binding_is_asked_for()) return true;
    places all = openmp_places(cores);
    if (!all.hold_caller) return true;
    *cores = all.cores;
    /* A list of places may leave cores out, and OpenMP then tells only how many there were. If the parent
     * process has that many, its mask is the one that this process inherited. */
    cpu_set_t parents;
    if (CPU_COUNT(cores) < all.process_cores && sched_getaffinity(getppid(), sizeof parents, &parents) == 0 &&
        CPU_COUNT(&parents) == all.process_cores)
        CPU_OR(cores, cores, &parents);
    return true;
}
