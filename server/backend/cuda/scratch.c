#include "backend/cuda/scratch.h"

/* Appends a part to the scratch, and returns its offset. */
static size_t append_part(struct chain *chain, size_t size)
{
    const size_t offset = ROUND_UP(chain->scratch_size, 256);
    chain->scratch_size = offset + size;
    return offset;
}

/* For a pool buffer, which may be yet to come, the memory mode decides. */
static bool is_in_place(const struct operand *operand, const struct gpu_memory *memory,
                        bool wherever_mapped)
{
    const struct buffer *buffer = operand->buffer;
    if (operand->is_on_device || !operand->has_buffer)
        return operand->is_on_device;
    if (buffer && buffer->origin != ORIGIN_POOL)
        return buffer->in_place;
    return wherever_mapped ? memory->has_device_address : memory->in_place;
}

static void note_use(struct operand *operand, struct byte_range range, const struct operation *op,
                     size_t offset_in_work)
{
    struct placement *place = &operand->on_gpu;
    place->used.begin = MIN(place->used.begin, range.begin);
    place->used.end = MAX(place->used.end, range.end);
    if (offset_in_work != ANYWHERE) {
        place->origin = op->work + offset_in_work;
        place->is_placed = true;
    }
}

/* Of an operand that is only read, just the part that is used takes room. */
static void place_anywhere(struct chain *chain, struct operand *operand)
{
    struct placement *place = &operand->on_gpu;
    const size_t skipped = place->is_written ? 0 : place->used.begin;
    if (!place->is_placed && !place->is_in_place)
        place->origin = append_part(chain, place->used.end - skipped) - skipped;
    place->is_placed = true;
}

void scratch_lay_out(struct chain *chain, const struct gpu_memory *memory)
{
    struct device_needs needs[BATCH_MAX_OPERATIONS];
    const unsigned count = chain->count;
    chain->table_size = 0;
    for (unsigned i = 0; i < count; i++) {
        struct operation *op = &chain->operations[i];
        needs[i] = launcher_of(op)->needs(op);
        op->tables = chain->table_size;
        chain->table_size += ROUND_UP(needs[i].tables, 16);
        op->input->on_gpu = op->output->on_gpu = (struct placement){.used.begin = SIZE_MAX};
    }

    chain->scratch_size = chain->table_size;
    for (unsigned i = 0; i < count; i++) {
        struct operation *op = &chain->operations[i];
        const struct device_needs *need = &needs[i];
        op->work = append_part(chain, need->work);
        op->first_read = need->read.begin;
        note_use(op->input, need->read, op, need->input_at);
        note_use(op->output, need->written, op, need->output_at);
        op->input->on_gpu.is_in_place = is_in_place(op->input, memory, false);
        /*
         * Only the GPU knows a file's length, so a copy must wait for that, and then be waited for.
         * To avoid this, an encoder writes straight to the host wherever the buffer is mapped.
         */
        op->output->on_gpu.is_in_place =
            is_in_place(op->output, memory, op->kind == OPERATION_ENCODE);
        op->output->on_gpu.is_written = true;
    }

    FOR_OPERATIONS (op, chain) {
        place_anywhere(chain, op->input);
        place_anywhere(chain, op->output);
    }
}

uint8_t *scratch_address(const struct chain *chain, const struct operand *operand, size_t index)
{
    const struct buffer *host = operand->buffer;
    return operand->on_gpu.is_in_place ? host->device + (operand->bytes.data - host->data) + index
                                       : chain->scratch->device + (operand->on_gpu.origin + index);
}
