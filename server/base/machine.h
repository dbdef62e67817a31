/* What this process may use of the machine, within its cgroup's limits and CPU affinity. */
#ifndef PINPIX_BASE_MACHINE_H
#define PINPIX_BASE_MACHINE_H

#include <stddef.h>

unsigned machine_cores(void);
size_t machine_memory(void);

/* Makes room for as many descriptors as are allowed, up to `wanted`, and returns their number. */
unsigned machine_reserve_descriptors(unsigned wanted);

#endif
