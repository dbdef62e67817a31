#include "backend/cuda/copier.h"

#include "backend/operation.h"

#define LARGEST_LISTED (128 * KIB)

/* A batch's items go both ways, and so may each operation's bytes. Each chain has its tables. */
enum { MAX_COPIES = 2 + 2 * BATCH_MAX_OPERATIONS + BATCH_MAX_CHAINS };

bool copier_open(struct copier *c, const struct gpu_memory *memory, cudaStream_t stream,
                 struct error *err)
{
    c->memory = memory;
    c->stream = stream;
    return gpu_allocate_pinned(memory, MAX_COPIES * sizeof(struct gpu_copy), &c->list, err);
}

void copier_close(struct copier *c)
{
    gpu_free_pinned(&c->list);
}

void copier_reset(struct copier *c, unsigned chain_count)
{
    c->launched = c->listed = 0;
    c->may_list = chain_count > 1 && c->list.device;
}

bool copier_add(struct copier *c, enum cudaMemcpyKind direction, const struct buffer *buffer,
                const uint8_t *host, uint8_t *device, size_t size, struct error *err)
{
    if (!size)
        return true;
    const bool is_listed = c->may_list && size <= LARGEST_LISTED && buffer->device &&
                           (uintptr_t)host % 16 == (uintptr_t)device % 16;
    uint8_t *on_host = (is_listed ? buffer->device : buffer->data) + (host - buffer->data);
    const struct gpu_copy copy = direction == cudaMemcpyHostToDevice
                                     ? (struct gpu_copy){device, on_host, size}
                                     : (struct gpu_copy){on_host, device, size};
    if (!is_listed)
        return GPU_CALL(c->memory, err, cudaMemcpyAsync, copy.to, copy.from, size,
                        cudaMemcpyDefault, c->stream);
    ((struct gpu_copy *)c->list.data)[c->listed++] = copy;
    return true;
}

bool copier_flush(struct copier *c, struct error *err)
{
    const unsigned first = c->launched;
    c->launched = c->listed;
    return first == c->listed ||
           GPU_CALL(c->memory, err, launch_copies, (struct gpu_copy *)c->list.data + first,
                    (struct gpu_copy *)c->list.device + first, c->listed - first, c->stream);
}
