/*
 * VECTORIZED_STEP(name, body) defines a function that runs a step, from a PIXEL_FN whose loops the
 * compiler can vectorise. On x86 it compiles the body twice, so as to use AVX2 where there is any.
 */
#ifndef PINPIX_BACKEND_CPU_VECTORIZED_H
#define PINPIX_BACKEND_CPU_VECTORIZED_H

#include "backend/cpu/rows.h"

#if defined(__x86_64__)
#define VECTORIZED_STEP(name, body)                                                                \
    __attribute__((target("avx2"))) static void name##_avx2(const struct step *step,               \
                                                            const struct step_memory *memory)      \
    {                                                                                              \
        body(step, memory);                                                                        \
    }                                                                                              \
    void name(const struct filters *filters, const struct step *step,                              \
              const struct step_memory *memory)                                                    \
    {                                                                                              \
        if (filters == &filters_avx2)                                                              \
            name##_avx2(step, memory);                                                             \
        else                                                                                       \
            body(step, memory);                                                                    \
    }
#else
#define VECTORIZED_STEP(name, body)                                                                \
    void name(const struct filters *filters, const struct step *step,                              \
              const struct step_memory *memory)                                                    \
    {                                                                                              \
        (void)filters;                                                                             \
        body(step, memory);                                                                        \
    }
#endif

#endif
