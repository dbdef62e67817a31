/* Lets plain C use AVX2 and BMI2 where the processor has them. The results are the same. */
#ifndef PINPIX_BASE_AVX2_H
#define PINPIX_BASE_AVX2_H

/*
 * Defines the function `name` as a call of the static function `body` with these arguments. On x86
 * it compiles that twice, with all that it calls. GCC's target_clones would do this too, but
 * chooses while the program is loaded, before the sanitizers are ready.
 */
#if defined(__x86_64__)
#define DEFINE_WITH_AVX2(type, name, parameters, body, ...)                                        \
    __attribute__((target("avx2,bmi,bmi2"), flatten)) static type body##_avx2 parameters           \
    {                                                                                              \
        return body(__VA_ARGS__);                                                                  \
    }                                                                                              \
    type name parameters                                                                           \
    {                                                                                              \
        const bool has_both = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");    \
        return has_both ? body##_avx2(__VA_ARGS__) : body(__VA_ARGS__);                            \
    }
#else
#define DEFINE_WITH_AVX2(type, name, parameters, body, ...)                                        \
    type name parameters                                                                           \
    {                                                                                              \
        return body(__VA_ARGS__);                                                                  \
    }
#endif

#endif
