/* Small helpers that every layer uses. */
#ifndef PINPIX_COMMON_UTIL_H
#define PINPIX_COMMON_UTIL_H

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* These evaluate their arguments twice. */
#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define DIV_UP(value, unit) (((value) + (unit)-1) / (unit))
#define ROUND_UP(value, unit) (DIV_UP(value, unit) * (unit))

/* The struct of this type that `pointer` points to the member `member` of. */
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Goes before a loop. gcc has this pragma from version 8 on. */
#if __GNUC__ >= 8 || defined(__clang__)
#define UNROLL_4 _Pragma("GCC unroll 4")
#define UNROLL_16 _Pragma("GCC unroll 16")
#else
#define UNROLL_4
#define UNROLL_16
#endif

/* A view of bytes that something else owns. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

#endif
