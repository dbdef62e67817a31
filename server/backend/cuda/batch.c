#include "backend/cuda/batch.h"

#include "backend/cuda/jpeg/setup.h"

/* How a task's device buffer is divided. Its tables come first. */
struct arena {
    size_t source_begin, source_end; /* the bytes of the decode that any plan reads */
    size_t source;                   /* a copy of those, or the decoder's work area */
    struct decode_job decode;
    struct arena_output {
        size_t between;
        size_t pixels; /* the encoder's work area begins with them */
        size_t stream; /* the encoded bytes, if they must be copied */
        size_t capacity;
    } outputs[TASK_MAX_OUTPUTS];
    size_t size;
};

static size_t book(struct arena *arena, size_t size)
{
    const size_t offset = arena->size;
    arena->size += ROUND_UP(size, 256);
    return offset;
}

/* A pool buffer that is yet to be claimed will be as the mode says. A client's may differ. */
static bool is_in_place(const struct gpu_memory *memory, const struct buffer *buffer)
{
    return buffer ? buffer->device != NULL : memory->in_place;
}

size_t batch_table_size(const struct task *task)
{
    size_t size = task->jpeg ? sizeof(struct decode_tables) : 0;
    for (unsigned i = 0; i < task->count; i++)
        size += task->outputs[i].encodes ? sizeof(struct encode_tables) : 0;
    return size;
}

static void divide(struct arena *a, const struct gpu_memory *memory, const struct task *task)
{
    a->source_begin = SIZE_MAX;
    a->source_end = a->size = 0;
    for (unsigned i = 0; i < task->count; i++) {
        a->source_begin = MIN(a->source_begin, task->outputs[i].plan->source_begin);
        a->source_end = MAX(a->source_end, task->outputs[i].plan->source_end);
    }
    book(a, task_plan_table_size(task) + batch_table_size(task));

    if (task->jpeg)
        a->source = book(a, decode_job_make(&a->decode, task->jpeg, &task->outputs[0].plan->decode,
                                            (uintptr_t)task->scan.data % 16, task->scan.size));
    else
        a->source =
            book(a, is_in_place(memory, task->source_buffer) ? 0 : a->source_end - a->source_begin);

    for (unsigned i = 0; i < task->count; i++) {
        const struct task_output *output = &task->outputs[i];
        const struct layout *layout = &output->plan->output;
        const bool copies = !is_in_place(memory, output->buffer);
        struct arena_output *place = &a->outputs[i];
        struct encode_job encode;

        place->between = book(a, output->plan->between_size);
        place->pixels = book(a, output->encodes ? encode_job_make(&encode, layout)
                                : copies        ? layout->size
                                                : 0);
        place->capacity = output->encodes ? (size_t)encode.block_count * BLOCK_ROOM : 0;
        place->stream = book(a, copies ? place->capacity : 0);
    }
}

size_t batch_scratch_size(const struct gpu_memory *memory, const struct task *task)
{
    struct arena arena;
    divide(&arena, memory, task);
    return arena.size;
}

bool batch_add(struct batch *batch, struct task *task)
{
    unsigned ops = 0;
    for (unsigned i = 0; i < task->count; i++)
        ops += task->outputs[i].plan->op_count;
    if (batch->count == BATCH_MAX_TASKS || batch->output_count + task->count > BATCH_MAX_OUTPUTS ||
        batch->op_count + ops > BATCH_MAX_OPS)
        return false;

    struct member *member = &batch->members[batch->count++];
    *member = (struct member){.task = task};
    batch->op_count += ops;
    batch->decode_count += task->jpeg != NULL;
    for (unsigned i = 0; i < task->count; i++) {
        const struct plan *plan = task->outputs[i].plan;
        batch->outputs[batch->output_count++] =
            (struct member_output){.member = member, .output = &task->outputs[i]};
        batch->ops_of_kind[op_kind(plan->ops)] += plan->op_count;
        batch->encode_count += task->outputs[i].encodes;
    }
    return true;
}

/* Where the next of each kind of thing goes. */
struct cursors {
    struct decode_job *decode;
    struct encode_job *encode;
    struct gpu_op *ops[OP_KINDS];
    size_t jpeg_tables; /* within the present task's tables */
};

/* Returns what all the task's ops share. */
static struct gpu_op prepare_source(struct member *m, const struct arena *arena,
                                    struct cursors *next)
{
    const struct task *task = m->task;
    const struct buffer *buffer = task->source_buffer;
    uint8_t *const scratch = task->scratch->device, *const place = scratch + arena->source;
    struct gpu_op op = {
        .tables = scratch, .source_begin = arena->source_begin, .source_end = arena->source_end};

    if (task->jpeg) {
        struct decode_job *job = m->decode = next->decode++;
        *job = arena->decode;
        job->work = place;
        job->tables = (const struct decode_tables *)(scratch + next->jpeg_tables);
        job->upload =
            buffer->device ? buffer->device + (task->scan.data - buffer->data) - job->begin : NULL;
        decode_tables_write((struct decode_tables *)(task->tables->data + next->jpeg_tables),
                            task->jpeg);
        next->jpeg_tables += sizeof(struct decode_tables);

        m->source = (struct transfer){(uint8_t *)task->scan.data, place + job->file + job->begin,
                                      task->scan.size};
        op.source = place + job->pixels + arena->source_begin;
    } else {
        m->source = (struct transfer){task->source.data + arena->source_begin, place,
                                      arena->source_end - arena->source_begin};
        op.source_is_host = buffer->device != NULL;
        op.source = buffer->device ? buffer->device + (m->source.host - buffer->data) : place;
    }

    for (unsigned i = 0; i < task->count; i++) {
        struct stats *stats = task->outputs[i].stats;
        *(buffer->device ? &stats->mapped : &stats->h2d) += m->source.size;
    }
    if (buffer->device)
        m->source.size = 0;
    return op;
}

/* Returns where the output's ops write. */
static uint8_t *prepare_result(struct member_output *o, const struct arena_output *place,
                               struct cursors *next)
{
    const struct task *task = o->member->task;
    const struct task_output *output = o->output;
    const struct buffer *buffer = output->buffer;
    uint8_t *const scratch = task->scratch->device, *const pixels = scratch + place->pixels;

    if (!output->encodes) {
        const size_t begin = plan_output_begin(output->plan),
                     size = output->plan->output.size - begin;
        *(buffer->device ? &output->stats->mapped : &output->stats->d2h) += size;
        o->result =
            (struct transfer){buffer->data + begin, pixels + begin, buffer->device ? 0 : size};
        return buffer->device ? buffer->device : pixels;
    }

    const size_t begin = output->jpeg->size;
    struct encode_job *job = o->encode = next->encode++;
    encode_job_make(job, &output->plan->output);
    job->work = pixels;
    job->out = buffer->device ? buffer->device + begin : scratch + place->stream;
    job->capacity = MIN(place->capacity, buffer->capacity - begin - JPEG_END_SIZE);
    job->tables = (const struct encode_tables *)(scratch + next->jpeg_tables);
    encode_tables_write((struct encode_tables *)(task->tables->data + next->jpeg_tables),
                        output->jpeg);
    next->jpeg_tables += sizeof(struct encode_tables);
    o->result = (struct transfer){buffer->data + begin, job->out, 0};
    return pixels + job->pixels;
}

void batch_prepare(struct batch *batch, const struct gpu_memory *memory, uint8_t *items)
{
    batch->decodes = (struct decode_job *)items;
    batch->encodes = (struct encode_job *)(batch->decodes + batch->decode_count);
    batch->ops = (struct gpu_op *)(batch->encodes + batch->encode_count);
    struct cursors next = {batch->decodes, batch->encodes, {batch->ops}, 0};
    for (int kind = 1; kind < OP_KINDS; kind++)
        next.ops[kind] = next.ops[kind - 1] + batch->ops_of_kind[kind - 1];

    struct member_output *output = batch->outputs;
    for (struct member *m = batch->members; m < batch->members + batch->count; m++) {
        const struct task *task = m->task;
        struct arena arena;
        divide(&arena, memory, task);
        next.jpeg_tables = task_plan_table_size(task);
        struct gpu_op op = prepare_source(m, &arena, &next);

        for (unsigned i = 0; i < task->count; i++, output++) {
            const struct plan *plan = task->outputs[i].plan;
            op.between = task->scratch->device + arena.outputs[i].between;
            op.output = prepare_result(output, &arena.outputs[i], &next);
            for (op.index = 0; op.index < plan->op_count; op.index++) {
                op.op = &plan->ops[op.index];
                *next.ops[op_kind(op.op)]++ = op;
            }
            op.tables += plan->table_size;
        }
        m->tables = (struct transfer){task->tables->data, task->scratch->device, next.jpeg_tables};
    }
}
