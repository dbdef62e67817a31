/* Turns a source's format, which is known at run time, into a constant. */
#ifndef PINPIX_BACKEND_CUDA_DISPATCH_CUH
#define PINPIX_BACKEND_CUDA_DISPATCH_CUH

#include "backend/cuda/block.cuh"

namespace
{

template <pixel_format Format>
struct FormatConstant {
    static constexpr pixel_format value = Format;
};

/*
 * Calls `body` with the FormatConstant of `format`. The body is compiled once for each format that
 * is read as so many channels, and each copy has that format's offsets and shifts folded in.
 */
template <int Channels, typename Body>
__device__ __forceinline__ void with_format(pixel_format format, Body body)
{
    switch (format) {
#define PIXEL_FORMAT(constant, ...)                                                                \
    case constant:                                                                                 \
        if (format_is_read_as(constant, Channels))                                                 \
            body(FormatConstant<constant>());                                                      \
        break;
#include "common/pixel_format_table.h"
#undef PIXEL_FORMAT
    default:
        break;
    }
}

} // namespace

#endif
