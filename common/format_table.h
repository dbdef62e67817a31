/*
 * The file formats: a SOURCE_FORMAT row for each that the server reads, and a RESULT_FORMAT row for
 * each that it writes. The list of codecs, the `format` parameter, the plan's limits, media types,
 * /openapi.json and the CLI's file names all come from these rows.
 *
 * This file has no include guard. Define one of the two macros and include it, to expand the rows
 * of that kind. It undefines both macros afterwards.
 */
#ifndef SOURCE_FORMAT
#define SOURCE_FORMAT(...)
#endif
#ifndef RESULT_FORMAT
#define RESULT_FORMAT(...)
#endif

/* clang-format off */

/*
 * SOURCE_FORMAT(name, its name in messages, its files' extensions...)
 *
 * server/codec/ defines a `struct codec NAME_codec` for each. They are tried in this order.
 */
SOURCE_FORMAT(jpeg, "JPEG", "jpg", "jpeg", "jpe", "jfif")
SOURCE_FORMAT(png, "PNG", "png")
SOURCE_FORMAT(webp, "WebP", "webp")
SOURCE_FORMAT(gif, "GIF", "gif")
SOURCE_FORMAT(bmp, "BMP", "bmp")
SOURCE_FORMAT(tiff, "TIFF", "tif", "tiff")
SOURCE_FORMAT(pnm, "PNM", "pbm", "pgm", "ppm", "pnm")
SOURCE_FORMAT(heic, "HEIC", "heic", "heif", "hif")
SOURCE_FORMAT(avif, "AVIF", "avif")

/*
 * RESULT_FORMAT(its enum constant, its value of the `format` parameter, its media type, the rest)
 *
 * "The rest" initializes members of struct result_format_spec, which formats.h explains. Add a new
 * row at the end, since the constants' numbers are part of the C ABI, and add its constant to
 * enum pinpix_format in pinpix.h.
 */
RESULT_FORMAT(FORMAT_JPEG, "jpeg", "image/jpeg", EXTENSIONS("jpg", "jpeg"),
              .max_side = 65500, .stores_gray = true, .takes_gray_profile = true,
              .is_lossy = true, .takes_ycbcr = true)

RESULT_FORMAT(FORMAT_PNG, "png", "image/png", EXTENSIONS("png"),
              .stores_gray = true, .takes_gray_profile = true, .stores_alpha = true)

RESULT_FORMAT(FORMAT_WEBP, "webp", "image/webp", EXTENSIONS("webp"),
              .max_side = 16383, .stores_alpha = true, .is_lossy = true)

RESULT_FORMAT(FORMAT_RAW, "raw", "application/octet-stream", EXTENSIONS("raw", "bin"),
              .stores_gray = true, .stores_alpha = true, .is_tensor = true)

RESULT_FORMAT(FORMAT_NPY, "npy", "application/x-npy", EXTENSIONS("npy"),
              .stores_gray = true, .stores_alpha = true, .is_tensor = true)

RESULT_FORMAT(FORMAT_AVIF, "avif", "image/avif", EXTENSIONS("avif"),
              .max_side = 16384, .stores_gray = true, .stores_alpha = true,
              .is_lossy = true, .takes_ycbcr = true)

/* clang-format on */

#undef SOURCE_FORMAT
#undef RESULT_FORMAT
