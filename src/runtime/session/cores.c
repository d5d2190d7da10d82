#include "runtime/session/cores.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/shape.h"
#include "base/system/affinity.h"

/* The first two numbers of a file; 0 for one that is missing, or is a word such as "max". */
static void read_numbers(const char *folder, const char *name, int64_t numbers[2]) {
    char path[PATH_MAX + 32], line[64] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(line, sizeof line, file)) line[0] = '\0';
    if (file) fclose(file);
    numbers[0] = strtoll(line, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

static int64_t folder_quota(const char *folder) {
    int64_t limit[2], period[2];
    read_numbers(folder, "cpu.max", limit);
    if (limit[0] <= 0) {
        read_numbers(folder, "cpu.cfs_quota_us", limit);
        read_numbers(folder, "cpu.cfs_period_us", period);
        limit[1] = period[0];
    }
    return limit[0] > 0 && limit[1] > 0 ? sg_ceil_div(limit[0], limit[1]) : INT_MAX;
}

/* A line is "0::/path" in version 2, and "4:cpu,cpuacct:/path" in version 1. */
static int64_t line_quota(char *line, const char *root) {
    char *controllers = strchr(line, ':'), *group = controllers ? strchr(++controllers, ':') : NULL;
    if (!group) return INT_MAX;
    *group++ = '\0';
    group[strcspn(group, "\n")] = '\0';
    char folder[PATH_MAX];
    int base = snprintf(folder, sizeof folder, "%s/%s", root, controllers);
    if (base < 0 || (size_t)base + strlen(group) >= sizeof folder) return INT_MAX;
    if (*controllers && !strstr(controllers, "cpu")) return INT_MAX;
    strcat(folder, group);
    int64_t cores = folder_quota(folder);
    for (char *slash; (slash = strrchr(folder + base, '/'));) {
        *slash = '\0';
        cores = sg_min(cores, folder_quota(folder));
    }
    return cores;
}

int sg_cgroup_cores(const char *membership, const char *root) {
    int64_t cores = INT_MAX;
    char line[PATH_MAX];
    FILE *file = fopen(membership, "re");
    if (!file) return INT_MAX;
    while (fgets(line, sizeof line, file)) cores = sg_min(cores, line_quota(line, root));
    fclose(file);
    return (int)cores;
}

int sg_default_threads(void) {
    cpu_set_t usable;
    int64_t cores = sg_usable_cores(&usable) ? CPU_COUNT(&usable) : sysconf(_SC_NPROCESSORS_ONLN);
    cores = sg_min(cores, sg_cgroup_cores("/proc/self/cgroup", "/sys/fs/cgroup"));
    /* A scheduler such as Ray gives a task its share of the cores in this way. */
    const char *share = getenv("OMP_NUM_THREADS");
    int64_t asked = share ? strtoll(share, NULL, 10) : 0;
    if (asked > 0) cores = sg_min(cores, asked);
    return (int)sg_max(cores, 1);
}
