/* What this process may use of the machine, within its cgroup's limits and CPU affinity. */
#ifndef PINPIX_BASE_MACHINE_H
#define PINPIX_BASE_MACHINE_H

#include <stddef.h>

unsigned machine_cores(void);
size_t machine_memory(void);

#endif
