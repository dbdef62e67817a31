/*
 * The pixel formats, a row each:
 *
 *   PIXEL_FORMAT(its enum constant, colour model, channels, bits, x shift, y shift, components...)
 *
 * Chroma has one sample for every 2^(x shift) by 2^(y shift) pixels. The components come in the
 * model's order: grey; red, green and blue; or Y, U and V. Alpha, if there is any, is the last.
 * Each is {plane, bytes from one sample to the next, bytes before the first sample of a row}.
 * A sample of over 8 bits is the top bits of a little-endian 16-bit word.
 *
 * A Bayer frame has one sample for each pixel, and has a row of another form:
 *
 *   BAYER_FORMAT(its enum constant, bits, the x and the y of red in its top left 2x2 pixels)
 *
 * enum pixel_format, the sizes of a frame's planes, and the readers of both back ends all come from
 * these rows. image/pixel_format.h turns a row into a struct format_info.
 *
 * This file has no include guard, because each file that includes it first defines PIXEL_FORMAT().
 * One that leaves BAYER_FORMAT() undefined skips those rows, which only demosaicing reads.
 */
/* clang-format off */
#ifndef BAYER_FORMAT
#define BAYER_FORMAT(...)
#endif

/* The values of src_format. They have the numbers of the public pinpix_frame, so keep its order. */
PIXEL_FORMAT(PIXEL_GRAY,       MODEL_GRAY, 1,  8, 0, 0, {0, 1, 0})
PIXEL_FORMAT(PIXEL_RGB,        MODEL_RGB,  3,  8, 0, 0, {0, 3, 0}, {0, 3, 1}, {0, 3, 2})
PIXEL_FORMAT(PIXEL_BGR,        MODEL_RGB,  3,  8, 0, 0, {0, 3, 2}, {0, 3, 1}, {0, 3, 0})
PIXEL_FORMAT(PIXEL_RGBA,       MODEL_RGB,  4,  8, 0, 0, {0, 4, 0}, {0, 4, 1}, {0, 4, 2}, {0, 4, 3})
PIXEL_FORMAT(PIXEL_BGRA,       MODEL_RGB,  4,  8, 0, 0, {0, 4, 2}, {0, 4, 1}, {0, 4, 0}, {0, 4, 3})
PIXEL_FORMAT(PIXEL_NV12,       MODEL_YUV,  3,  8, 1, 1, {0, 1, 0}, {1, 2, 0}, {1, 2, 1})
PIXEL_FORMAT(PIXEL_I420,       MODEL_YUV,  3,  8, 1, 1, {0, 1, 0}, {1, 1, 0}, {2, 1, 0})
PIXEL_FORMAT(PIXEL_YUYV,       MODEL_YUV,  3,  8, 1, 0, {0, 2, 0}, {0, 4, 1}, {0, 4, 3})
PIXEL_FORMAT(PIXEL_UYVY,       MODEL_YUV,  3,  8, 1, 0, {0, 2, 1}, {0, 4, 0}, {0, 4, 2})
PIXEL_FORMAT(PIXEL_NV21,       MODEL_YUV,  3,  8, 1, 1, {0, 1, 0}, {1, 2, 1}, {1, 2, 0})
PIXEL_FORMAT(PIXEL_YV12,       MODEL_YUV,  3,  8, 1, 1, {0, 1, 0}, {2, 1, 0}, {1, 1, 0})
PIXEL_FORMAT(PIXEL_P010,       MODEL_YUV,  3, 10, 1, 1, {0, 2, 0}, {1, 4, 0}, {1, 4, 2})
PIXEL_FORMAT(PIXEL_GRAY16,     MODEL_GRAY, 1, 16, 0, 0, {0, 2, 0})
PIXEL_FORMAT(PIXEL_BGRX,       MODEL_RGB,  3,  8, 0, 0, {0, 4, 2}, {0, 4, 1}, {0, 4, 0})
PIXEL_FORMAT(PIXEL_RGBX,       MODEL_RGB,  3,  8, 0, 0, {0, 4, 0}, {0, 4, 1}, {0, 4, 2})
PIXEL_FORMAT(PIXEL_YVYU,       MODEL_YUV,  3,  8, 1, 0, {0, 2, 0}, {0, 4, 3}, {0, 4, 1})
BAYER_FORMAT(PIXEL_RGGB,    8, 0, 0)
BAYER_FORMAT(PIXEL_BGGR,    8, 1, 1)
BAYER_FORMAT(PIXEL_GRBG,    8, 1, 0)
BAYER_FORMAT(PIXEL_GBRG,    8, 0, 1)
BAYER_FORMAT(PIXEL_RGGB16, 16, 0, 0)
BAYER_FORMAT(PIXEL_BGGR16, 16, 1, 1)
BAYER_FORMAT(PIXEL_GRBG16, 16, 1, 0)
BAYER_FORMAT(PIXEL_GBRG16, 16, 0, 1)

/* Formats that only decoders and encoders use. Their numbers are not public. */
PIXEL_FORMAT(PIXEL_GRAY_ALPHA, MODEL_GRAY, 2,  8, 0, 0, {0, 2, 0}, {0, 2, 1})

/*
 * A JPEG's planes. Their subsampling differs from file to file, so only the layout records it, and
 * a plan resizes each plane separately, as a grey image.
 */
PIXEL_FORMAT(PIXEL_YCBCR,      MODEL_YUV,  3,  8, 0, 0, {0, 1, 0}, {1, 1, 0}, {2, 1, 0})

#undef BAYER_FORMAT
