/* The CPU's filters, plain and vector, against the reference. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cpu/own_steps.h"
#include "reference/random_case.h"

static const struct filters *filters;

static bool run(const struct random_case *test, unsigned seed, uint8_t *output)
{
    const struct plan *plan = &test->plan;
    for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        const size_t size = own_step_scratch_size(step);
        uint8_t *scratch = malloc(size);
        if (!scratch)
            return false;
        memset(scratch, (int)seed, size);
        own_step_run(filters, step,
                     &(struct step_memory){test->source, plan->input.size, test->tables, output,
                                           scratch, NULL});
        free(scratch);
    }
    return true;
}

int main(int argc, char **argv)
{
    filters = &filters_c;
    const int plain = random_case_main("plain", OWN_STEPS, argc, argv, run);
    filters = filters_best();
    if (filters == &filters_c) {
        puts("vector: 0 passed, 0 failed, 1 skipped");
        return plain;
    }
    return random_case_main(filters->name, OWN_STEPS, argc, argv, run) | plain;
}
