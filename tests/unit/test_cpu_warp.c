/* The CPU's warp, which is OpenCV's blend on tiles, gives the bytes of the GPU's arithmetic. */
#include "unit/unit.h"

#include <stdlib.h>

#include "backend/cpu/opencv.h"
#include "backend/cpu/warp.h"
#include "reference/random_case.h"

static bool run(const struct random_case *test, unsigned seed, uint8_t *output)
{
    const struct plan *plan = &test->plan;
    bool ok = true;
    for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        struct error err;
        uint8_t *scratch = malloc(cpu_warp_scratch_size(step));
        assert_non_null(scratch);
        memset(scratch, (int)seed, cpu_warp_scratch_size(step));
        ok &= cpu_warp(step,
                       &(struct step_memory){test->source, plan->input.size, test->tables, output,
                                             scratch, NULL},
                       &err);
        free(scratch);
    }
    return ok;
}

TEST(random_warps_equal_the_reference)
{
    char *arguments[] = {"", "1000", "400"};
    opencv_init();
    assert_int_equal(random_case_main("warps", OPENCV_WARPS, 3, arguments, run), EXIT_SUCCESS);
}

RUN_TESTS(cmocka_unit_test(random_warps_equal_the_reference))
