/* The kernels for copies and steps against the reference: on a GPU, or with emulator.cpp. */
#include <stdio.h>
#include <stdlib.h>

#include "kernels/device.h"
#include "reference/random_case.h"

/* One launch for each pass, and one more if there is padding, however many steps the plan has. */
static bool has_expected_launches(const struct plan *plan, unsigned launches)
{
    bool padded = false, has_picture = false;
    for (unsigned i = 0; i < plan->step_count; i++) {
        padded |= step_is_padded(&plan->steps[i]);
        has_picture |= plan->steps[i].target.picture.width > 0;
    }
    const unsigned expected = (plan->steps->kind == STEP_RESIZE ? 2 : 1) * has_picture + padded;
    if (launches != expected)
        printf("%u launches, not %u\n", launches, expected);
    return launches == expected;
}

/* Lists a copy of these bytes, from and to `offset` in an allocation, and gives its target. */
static const uint8_t *to_be_copied(struct gpu_copy *copy, size_t offset, const void *data,
                                   size_t size)
{
    *copy = (struct gpu_copy){device_new(offset, NULL, size), device_new(offset, data, size), size};
    return copy->to;
}

static bool run(const struct random_case *test, unsigned seed, uint8_t *output)
{
    static const int multiprocessors[] = {1, 8, 132};
    unsigned launches;
    const struct launch_context context =
        device_launch_context(multiprocessors[seed % COUNT_OF(multiprocessors)], &launches);
    const struct plan *plan = &test->plan;
    /* A client's range may start at any sample, and the bytes before it are not ours. */
    const size_t lead = seed % 7 * plan->steps->target.sample_size;
    struct gpu_copy copies[2];
    const struct gpu_step common = {
        .tables = to_be_copied(&copies[0], 0, test->tables, plan->table_size),
        .source = to_be_copied(&copies[1], seed % 19, test->source + plan->source_begin,
                               plan->source_end - plan->source_begin),
        .source_begin = plan->source_begin,
        .source_end = plan->source_end,
        .intermediate = device_new(0, NULL, plan->intermediate_size),
        .output = device_new(lead, output, plan->output.size),
        .source_is_host = seed % 5 == 0,
    };

    must(launch_copies(copies, device_new(0, copies, sizeof copies), 2, context.stream));

    struct gpu_step steps[PARAMS_MAX_CROPS];
    for (unsigned i = 0; i < plan->step_count; i++) {
        steps[i] = common;
        steps[i].step = &plan->steps[i];
        steps[i].index = i;
    }
    must(launch_steps(steps, device_new(0, steps, plan->step_count * sizeof *steps),
                      plan->step_count, &context));
    device_read(output, common.output, plan->output.size);
    uint8_t before[7 * sizeof(float)];
    device_read(before, common.output - lead, lead);
    device_free_all();
    for (size_t i = 0; i < lead; i++)
        if (before[i] != 0xff)
            return false;
    return has_expected_launches(plan, launches);
}

int main(int argc, char **argv)
{
    return device_is_there("kernels") ? random_case_main("kernels", ALL_STEPS, argc, argv, run)
                                      : EXIT_SUCCESS;
}
