/* Which PNGs the GPU takes. */
#include "backend/gpu_codec.h"

const struct gpu_codec png_gpu_codec = {.name = "pinpix-cuda"};
