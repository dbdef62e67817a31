/* The real kernels against the reference: on a GPU, or linked with emulator.cpp on the host. */
#include <stdio.h>
#include <stdlib.h>

#include "backend/cuda/kernels.h"
#include "support/trial.h"

static bool ok(cudaError_t code)
{
    if (code != cudaSuccess)
        printf("CUDA error %d\n", (int)code);
    return code == cudaSuccess;
}

/* Allocates exactly `offset` + `size` bytes, and copies `data`, if any, to the last `size`. */
static bool upload(uint8_t **device, size_t offset, const uint8_t *data, size_t size)
{
    return ok(cudaMalloc((void **)device, offset + size)) &&
           (!data || ok(cudaMemcpy(*device + offset, data, size, cudaMemcpyHostToDevice)));
}

static bool run(const struct trial *trial, unsigned seed, uint8_t *output)
{
    static const int multiprocessors[] = {1, 8, 132};
    const struct plan *plan = &trial->plan;
    const size_t misalignment = seed % 19, source_size = plan->source_end - plan->source_begin;
    uint8_t *tables = NULL, *source = NULL, *between = NULL, *result = NULL;

    bool done = upload(&tables, 0, trial->tables, plan->table_size) &&
                upload(&source, misalignment, trial->source + plan->source_begin, source_size) &&
                upload(&between, 0, NULL, plan->between_size) &&
                upload(&result, 0, output, plan->output.size);
    if (done) {
        const struct launch launch = {
            plan->ops,
            plan->op_count,
            {tables, source + misalignment, plan->source_begin, plan->source_end, between, result},
            seed % 5 == 0,
            multiprocessors[seed % COUNT_OF(multiprocessors)],
        };
        unsigned launches = 0;
        done = ok(kernels_launch(&launch, NULL, &launches)) &&
               ok(cudaMemcpy(output, result, plan->output.size, cudaMemcpyDeviceToHost));
    }
    cudaFree(tables);
    cudaFree(source);
    cudaFree(between);
    cudaFree(result);
    return done;
}

int main(int argc, char **argv)
{
    int count = 0;
    if (cudaGetDeviceCount(&count) != cudaSuccess || !count) {
        puts("skipped, as there is no GPU\nkernels: 0 passed, 0 failed, 1 skipped");
        return EXIT_SUCCESS;
    }
    return ok(kernels_load()) ? trial_main("kernels", argc, argv, run) : EXIT_FAILURE;
}
