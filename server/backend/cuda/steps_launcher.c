/* The host's side of the kernels that run steps. */
#include "backend/cuda/launcher.h"
#include "backend/table_cache.h"

static struct device_needs needs(const struct operation *op)
{
    const struct plan *plan = op->plan;
    return (struct device_needs){.tables = plan->table_size,
                                 .work = plan->intermediate_size,
                                 .read = {plan->source_begin, plan->source_end},
                                 .written = {plan_output_begin(plan), plan->output.size},
                                 .input_at = ANYWHERE,
                                 .output_at = ANYWHERE};
}

static bool prepare(struct operation *op, uint8_t *tables, struct error *err)
{
    (void)err;
    plan_write_tables(op->plan, tables, &cached_tables_for_device);
    return true;
}

static int variant(const struct operation *op, unsigned index)
{
    return kernel_set(&op->plan->steps[index]);
}

static void write_item(const struct operation *op, unsigned index,
                       const struct device_addresses *memory, void *item)
{
    *(struct gpu_step *)item = (struct gpu_step){.tables = memory->tables,
                                                 .source = memory->input,
                                                 .source_begin = op->plan->source_begin,
                                                 .source_end = op->plan->source_end,
                                                 .intermediate = memory->work,
                                                 .output = memory->output,
                                                 .step = &op->plan->steps[index],
                                                 .index = index,
                                                 .source_is_host = memory->input_is_host};
}

static cudaError_t launch(const void *host, void *device, unsigned count,
                          const struct launch_context *context)
{
    return launch_steps(host, device, count, context);
}

const struct launcher steps_launcher = {.name = "launch_steps",
                                        .stage = STAGE_KERNEL,
                                        .item_size = sizeof(struct gpu_step),
                                        .needs = needs,
                                        .prepare = prepare,
                                        .variant = variant,
                                        .write_item = write_item,
                                        .launch = launch,
                                        .load = load_step_kernels};
