#include "backend/cuda/items.h"

#include "backend/cuda/scratch.h"

/* An operation's input was written by an earlier one of its chain, or comes from the host. */
static int depth_of(const struct chain *chain, const struct operation *op)
{
    int depth = 0;
    const struct operand *wanted = op->input;
    for (const struct operation *earlier = op; earlier-- > chain->operations;) {
        if (earlier->output == wanted && earlier->kind == op->kind) {
            wanted = earlier->input;
            depth++;
        }
    }
    return depth;
}

static void add_items(struct item_list *list, struct chain *chain, struct operation *op)
{
    const struct launcher *launcher = launcher_of(op);
    const unsigned count = op->kind == OPERATION_STEPS ? op->plan->step_count : 1;
    const int depth = depth_of(chain, op);
    for (unsigned i = 0; i < count; i++)
        list->items[list->count++] = (struct listed_item){
            launcher, chain, op,
            i,        depth, .variant = launcher->variant ? launcher->variant(op, i) : 0};
}

/* This order launches every operation after the one whose result it reads. 0 for one launch. */
static int compare_launches(const void *first, const void *second)
{
    const struct listed_item *a = first, *b = second;
    if (a->launcher->stage != b->launcher->stage)
        return (int)a->launcher->stage - (int)b->launcher->stage;
    if (a->depth != b->depth)
        return a->depth - b->depth;
    if (a->launcher != b->launcher)
        return (uintptr_t)a->launcher < (uintptr_t)b->launcher ? -1 : 1;
    return a->variant - b->variant;
}

static struct device_addresses addresses_of(const struct chain *chain, const struct operation *op)
{
    const struct operand *input = op->input;
    return (struct device_addresses){
        .tables = chain->scratch->device + op->tables,
        .work = chain->scratch->device + op->work,
        .input = scratch_address(chain, input, op->first_read),
        .output = scratch_address(chain, op->output, 0),
        .input_is_host = input->on_gpu.is_in_place && input->buffer->origin != ORIGIN_DEVICE,
    };
}

void items_write(struct item_list *list, const struct batch *batch, uint8_t *bytes)
{
    list->count = list->size = list->outcome_size = 0;
    for (unsigned i = 0; i < batch->count; i++)
        FOR_OPERATIONS (op, batch->chains[i])
            add_items(list, batch->chains[i], op);
    qsort(list->items, list->count, sizeof *list->items, compare_launches);

    for (struct listed_item *item = list->items; item < list->items + list->count; item++) {
        const struct device_addresses memory = addresses_of(item->chain, item->op);
        item->offset = list->size;
        item->launcher->write_item(item->op, item->index, &memory, bytes + item->offset);
        list->size += item->launcher->item_size;
        if (item->launcher->finish)
            list->outcome_size = list->size;
    }
}

unsigned items_in_launch(const struct item_list *list, unsigned first)
{
    unsigned end = first + 1;
    while (end < list->count && !compare_launches(&list->items[first], &list->items[end]))
        end++;
    return end - first;
}
