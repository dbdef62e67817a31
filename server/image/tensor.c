#include "image/tensor.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/presets.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are written in host order");

struct tensor tensor_make(const struct params *params, int width, int height)
{
    struct tensor tensor = {.dtype = params->dtype};
    tensor.rank = params_shape(params, width, height, tensor.shape);
    return tensor;
}

int tensor_sample_size(enum dtype dtype)
{
    return dtype == DTYPE_F32 ? 4 : dtype == DTYPE_U8 ? 1 : 2;
}

static bool preset_keeps_levels(const struct params *params)
{
    return preset_describe(params->preset)->keeps_levels && !params_has(params, PARAM_STD);
}

void tensor_statistics(const struct params *params, float mean[4], float std[4])
{
    for (int c = 0; c < 4; c++) {
        mean[c] = (float)params->mean.at[params->mean.count > 1 ? c : 0];
        std[c] = preset_keeps_levels(params) ? 1.0F / 255
                                             : (float)params->std.at[params->std.count > 1 ? c : 0];
    }
}

void tensor_write_words(int top, uint32_t *words)
{
    for (int level = 0; level < 256; level++)
        words[level] = (level * top + 127) / 255;
}

void tensor_write_floats(const struct params *params, int channels, uint32_t *floats)
{
    /* Dividing by a std of 1 / 255 would not give whole numbers. */
    const bool keeps_levels = preset_keeps_levels(params);
    float mean[4], std[4];
    tensor_statistics(params, mean, std);
    for (int c = 0; c < channels; c++) {
        for (int level = 0; level < 256; level++, floats++) {
            /* In single precision, step by step, as NumPy and torchvision do it. */
            const float value = keeps_levels ? (float)level - 255 * mean[c]
                                             : ((float)level / 255 - mean[c]) / std[c];
            if (params->dtype == DTYPE_F16)
                *floats = half_from_float(value);
            else
                memcpy(floats, &value, sizeof value);
        }
    }
}

void tensor_write_npy_header(const struct tensor *tensor, uint8_t header[NPY_HEADER_SIZE])
{
    static const char *const types[] = {
        [DTYPE_U8] = "|u1", [DTYPE_F16] = "<f2", [DTYPE_F32] = "<f4", [DTYPE_U16] = "<u2"};
    static const uint8_t magic[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, NPY_HEADER_SIZE - 10, 0};
    char text[NPY_HEADER_SIZE];

    int used = snprintf(text, sizeof text, "{'descr': '%s', 'fortran_order': False, 'shape': (",
                        types[tensor->dtype]);
    for (int i = 0; i < tensor->rank; i++)
        used += snprintf(text + used, sizeof text - used, "%d%s", tensor->shape[i],
                         i + 1 < tensor->rank ? ", " : "), }");

    memset(header, ' ', NPY_HEADER_SIZE);
    memcpy(header, magic, sizeof magic);
    memcpy(header + sizeof magic, text, used);
    header[NPY_HEADER_SIZE - 1] = '\n';
}
