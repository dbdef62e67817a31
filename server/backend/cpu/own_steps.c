#include "backend/cpu/own_steps.h"

#include <stdlib.h>

#include "backend/cpu/bilinear.h"
#include "backend/cpu/deep.h"
#include "backend/cpu/demosaic.h"
#include "backend/cpu/lens.h"
#include "backend/cpu/resize.h"
#include "backend/cpu/to_yuv.h"

struct runner {
    size_t (*scratch_size)(const struct step *step); /* NULL if it needs none */
    void (*run)(const struct filters *, const struct step *, const struct step_memory *);
};

static struct runner runner_of(const struct step *step)
{
    if (step->is_deep)
        return (struct runner){cpu_deep_scratch_size, cpu_deep};
    switch (step->kind) {
    case STEP_RESIZE:
        return (struct runner){cpu_resize_scratch_size, cpu_resize};
    case STEP_BILINEAR:
        return (struct runner){cpu_bilinear_scratch_size, cpu_bilinear};
    case STEP_LENS:
        return (struct runner){cpu_lens_scratch_size, cpu_lens};
    case STEP_DEMOSAIC:
        return (struct runner){cpu_demosaic_scratch_size, cpu_demosaic};
    case STEP_TO_YUV:
        return (struct runner){NULL, cpu_to_yuv};
    case STEP_WARP:
        break;
    }
    abort();
}

size_t own_step_scratch_size(const struct step *step)
{
    const struct runner runner = runner_of(step);
    return runner.scratch_size ? runner.scratch_size(step) : 0;
}

void own_step_run(const struct filters *filters, const struct step *step,
                  const struct step_memory *memory)
{
    runner_of(step).run(filters, step, memory);
}
