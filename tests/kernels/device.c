#include "kernels/device.h"

#include <stdio.h>
#include <stdlib.h>

static void *allocations[256];
static size_t count;

bool device_is_there(const char *check)
{
    int devices = 0;
    if (cudaGetDeviceCount(&devices) == cudaSuccess && devices)
        return true;
    printf("skipped, as there is no GPU\n%s: 0 passed, 0 failed, 1 skipped\n", check);
    return false;
}

void must(cudaError_t code)
{
    if (code == cudaSuccess)
        return;
    printf("CUDA error %d\n", (int)code);
    exit(EXIT_FAILURE);
}

void *device_new(size_t offset, const void *data, size_t size)
{
    if (count == COUNT_OF(allocations))
        abort();
    must(cudaMalloc(&allocations[count], offset + size));
    uint8_t *memory = allocations[count++];
    must(cudaMemset(memory, 0xff, offset + size));
    if (data)
        device_write(memory + offset, data, size);
    return memory + offset;
}

void device_write(void *to, const void *from, size_t size)
{
    must(cudaMemcpy(to, from, size, cudaMemcpyHostToDevice));
}

void device_read(void *to, const void *from, size_t size)
{
    must(cudaMemcpy(to, from, size, cudaMemcpyDeviceToHost));
}

void device_free_all(void)
{
    while (count)
        must(cudaFree(allocations[--count]));
}

struct launch_context device_launch_context(int multiprocessors, unsigned *launches)
{
    *launches = 0;
    return (struct launch_context){NULL, multiprocessors, launches};
}

struct bytes read_file(const char *path)
{
    FILE *file = fopen(path, "rb");
    const long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    uint8_t *data = size > 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc(size) : NULL;
    if (!data || fread(data, size, 1, file) != 1) {
        printf("cannot read %s\n", path);
        exit(EXIT_FAILURE);
    }
    fclose(file);
    return (struct bytes){data, size};
}
