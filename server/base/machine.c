#include "base/machine.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/util.h"

/* Reads "LIMIT" or "QUOTA PERIOD". A missing file, "max" and -1 all mean no limit. */
static double read_limit(const char *folder, const char *name)
{
    char path[PATH_MAX + 64], text[64] = "";
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return INFINITY;
    const char *line = fgets(text, sizeof text, file);
    fclose(file);

    char *rest;
    const double limit = strtod(text, &rest), period = strtod(rest, NULL);
    if (!line || limit <= 0)
        return INFINITY;
    return period > 0 ? limit / period : limit;
}

/* The tightest limit on our version 2 cgroup and its ancestors. */
static double cgroup_limit(const char *name)
{
    char line[PATH_MAX];
    double limit = read_limit("", name);
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return limit;
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, "0::", 3) != 0)
            continue;
        char *folder = line + 3;
        for (char *end = strchr(folder, '\n'); end; end = strrchr(folder, '/')) {
            *end = '\0';
            limit = fmin(limit, read_limit(folder, name));
        }
    }
    fclose(file);
    return limit;
}

unsigned machine_cores(void)
{
    cpu_set_t set;
    double cores = sched_getaffinity(0, sizeof set, &set) == 0
                       ? CPU_COUNT(&set)
                       : (double)sysconf(_SC_NPROCESSORS_ONLN);
    cores = fmin(cores, cgroup_limit("cpu.max"));
    /* Version 1, as a container sees it. fmin() ignores the NaN that two missing files give. */
    cores = fmin(cores,
                 read_limit("/cpu", "cpu.cfs_quota_us") / read_limit("/cpu", "cpu.cfs_period_us"));
    return (unsigned)fmax(ceil(cores), 1);
}

size_t machine_memory(void)
{
    const double ram = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    const double version_1 = read_limit("/memory", "memory.limit_in_bytes");
    return (size_t)fmin(ram, fmin(cgroup_limit("memory.max"), version_1));
}

/*
 * Linux doubles a process's table of descriptors on demand. With threads, that stalls every
 * accept() for some 10 to 20 ms, several times within the first crowd of clients.
 */
static void grow_descriptor_table(unsigned size)
{
    const int low = open("/", O_PATH | O_CLOEXEC);
    if (low < 0)
        return;
    const int high = fcntl(low, F_DUPFD_CLOEXEC, (int)size - 1);
    if (high >= 0)
        close(high);
    close(low);
}

unsigned machine_reserve_descriptors(unsigned wanted)
{
    struct rlimit limit = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    const struct rlimit raised = {MIN(limit.rlim_max, wanted), limit.rlim_max};
    if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;
    const unsigned allowed = MIN(limit.rlim_cur, wanted);
    grow_descriptor_table(allowed);
    return allowed;
}
