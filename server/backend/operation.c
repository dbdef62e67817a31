#include "backend/operation.h"

uint64_t chain_pixels(const struct chain *chain)
{
    uint64_t of_kind[OPERATION_KINDS] = {0}, most = 0;
    FOR_OPERATIONS (op, chain) {
        of_kind[op->kind] += op->gpu_pixels;
        most = MAX(most, of_kind[op->kind]);
    }
    return most;
}

bool batch_add(struct batch *batch, struct chain *chain)
{
    unsigned steps = 0;
    FOR_OPERATIONS (op, chain)
        steps += op->kind == OPERATION_STEPS ? op->plan->step_count : 0;
    /* Chains with different decoders share few launches, and the quicker would wait for the other.
     */
    if (batch->count && batch->chains[0]->operations->codec != chain->operations->codec)
        return false;
    if (batch->count == BATCH_MAX_CHAINS ||
        batch->operation_count + chain->count > BATCH_MAX_OPERATIONS ||
        batch->step_count + steps > BATCH_MAX_STEPS)
        return false;

    batch->chains[batch->count++] = chain;
    batch->operation_count += chain->count;
    batch->step_count += steps;
    return true;
}
