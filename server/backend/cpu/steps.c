#include "backend/cpu/steps.h"

#include "backend/cpu/own_steps.h"
#include "backend/cpu/via_opencv.h"
#include "backend/cpu/warp.h"
#include "backend/table_cache.h"

static bool resizes_via_opencv(const struct step *step)
{
    return (step->kind == STEP_RESIZE || step->kind == STEP_BILINEAR) && !step->is_deep &&
           via_opencv_takes(step);
}

static size_t scratch_size(const struct step *step)
{
    if (step->kind == STEP_WARP && !step->is_deep)
        return cpu_warp_scratch_size(step);
    return resizes_via_opencv(step) ? via_opencv_scratch_size(step) : own_step_scratch_size(step);
}

static bool run_step(const struct step *step, const struct step_memory *memory, struct error *err)
{
    if (step->kind == STEP_WARP && !step->is_deep)
        return cpu_warp(step, memory, err);
    if (resizes_via_opencv(step))
        return via_opencv(step, memory, err);
    own_step_run(filters_best(), step, memory);
    return true;
}

/* The work buffer holds the plan's tables, and then the scratch that its steps use in turn. */
static size_t scratch_offset(const struct plan *plan)
{
    return ROUND_UP(plan->table_size, 4 * KIB);
}

size_t cpu_steps_work_size(const struct plan *plan)
{
    size_t scratch = 0;
    for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        const size_t need = scratch_size(step);
        scratch = MAX(scratch, need);
    }
    return scratch_offset(plan) + scratch;
}

bool cpu_run_steps(struct operation *op, uint8_t *work, const atomic_bool *cancelled,
                   struct error *err)
{
    const struct plan *plan = op->plan;
    const struct step_memory memory = {.source = op->input->bytes.data,
                                       .source_capacity = op->input->bytes.size,
                                       .tables = work,
                                       .output = op->output->buffer->data,
                                       .scratch = work + scratch_offset(plan),
                                       .cancelled = cancelled};
    if (op->input->bytes.size < plan->source_end || op->output->bytes.size < plan->output.size)
        return FAIL(err, STATUS_INTERNAL, "an operation's buffers do not fit its plan");

    plan_write_tables(plan, work, &cached_tables);
    for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        if (!is_cancelled(cancelled) && !run_step(step, &memory, err))
            return false;
    return true;
}
