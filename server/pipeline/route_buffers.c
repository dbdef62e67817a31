/* The memory that a route needs. A file takes all of it at once, before its first operation. */
#include "backend/cpu/operations.h"
#include "pipeline/route.h"

static bool operand_is_from_pool(const struct operand *operand)
{
    return operand->has_buffer && operand->size;
}

struct chain route_chain(const struct route *r, struct operation *first)
{
    struct chain chain = {first, .tables = r->tables, .scratch = r->scratch};
    while (first + chain.count < r->operations + r->count && first[chain.count].processor == ON_GPU)
        chain.count++;
    return chain;
}

size_t route_size(const struct route *r)
{
    size_t size = r->source.profile_size + (r->gpu_source.header ? r->codec->gpu->header_size : 0);
    size += r->source.matrix_profile ? sizeof(struct matrix_profile) : 0;
    FOR_OUTPUTS (o, r)
        for (const struct plan *pass = &o->plan; pass; pass = pass->previous)
            size += sizeof *o + pass->step_count * sizeof *pass->steps;
    return size + r->count * sizeof *r->operations + r->operand_count * sizeof *r->operands;
}

size_t route_list_buffers(struct route *r, struct buffer_need needs[ROUTE_MAX_BUFFERS])
{
    size_t work = 0, library = 0, tables = 0, scratch = 0, count = 0;
    for (struct operation *op = r->operations; op < r->operations + r->count;) {
        if (op->processor == ON_CPU) {
            const struct cpu_needs its = cpu_needs(op++);
            work = MAX(work, its.work);
            library = MAX(library, its.library);
        } else {
            struct chain chain = route_chain(r, op);
            backend_measure(r->request->backend, &chain);
            tables = MAX(tables, chain.table_size);
            scratch = MAX(scratch, chain.scratch_size);
            op += chain.count;
        }
    }

    for (struct operand *o = r->operands; o < r->operands + r->operand_count; o++)
        if (operand_is_from_pool(o))
            needs[count++] = (struct buffer_need){operand_memory(o), o->size, &o->buffer};
    needs[count++] = (struct buffer_need){MEMORY_GPU_VISIBLE, tables, &r->tables};
    needs[count++] = (struct buffer_need){MEMORY_DEVICE, scratch, &r->scratch};
    needs[count++] = (struct buffer_need){MEMORY_PLAIN, work, &r->work};
    needs[count++] =
        (struct buffer_need){MEMORY_EXTERNAL, route_size(r) + library, &r->library_room};
    return count;
}

void route_use_buffers(struct route *r)
{
    for (struct operand *o = r->operands; o < r->operands + r->operand_count; o++)
        if (operand_is_from_pool(o))
            o->bytes = (struct bytes){o->buffer->data, o->size};
}

void route_put_buffers(struct route *r, struct pool *pool)
{
    for (unsigned i = 0; i < r->operand_count; i++)
        if (operand_is_from_pool(&r->operands[i]))
            pool_put(pool, &r->operands[i].buffer);
    pool_put(pool, &r->tables);
    pool_put(pool, &r->scratch);
    pool_put(pool, &r->work);
    pool_put(pool, &r->library_room);
}
