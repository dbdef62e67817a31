#include "common/stats.h"

const char *stage_name(enum stage stage)
{
    static const char *const names[STAGE_COUNT] = {"receive", "queue", "decode", "h2d",
                                                   "kernel",  "d2h",   "encode", "total"};
    return names[stage];
}

bool stats_zero_copy(const struct stats *stats)
{
    return stats->launches && !stats->h2d && !stats->d2h && !stats->host_copied;
}
