/*
 * The processing parameters, a row each:
 *
 *   PARAM(its enum constant, its name and its field in struct params, its type, the rest)
 *
 * "The rest" initializes members of struct param_spec, which params.h explains. The parser, the
 * CLI's flags, /openapi.json and the playground's form all come from these rows.
 *
 * Add new rows at the end: clients generated from /openapi.json take their arguments in this order.
 *
 * This file has no include guard, because each file that includes it first defines PARAM().
 */
/* clang-format off */
PARAM(PARAM_WIDTH, width, TYPE_INTEGER, RANGE(1, 65535),
      .playground = {"Size", 1},
      .description = "In pixels. One side alone keeps the aspect ratio; neither keeps the size.")

PARAM(PARAM_HEIGHT, height, TYPE_INTEGER, RANGE(1, 65535),
      .playground = {"Size", 2},
      .description = "In pixels. One side alone keeps the aspect ratio; neither keeps the size.")

PARAM(PARAM_FIT, fit, TYPE_CHOICE, DEFAULT(FIT_INSIDE),
      CHOICES({"inside", FIT_INSIDE}, {"cover", FIT_COVER}, {"contain", FIT_CONTAIN},
              {"fill", FIT_FILL}),
      .playground = {"Size", 3},
      .description = "inside: within the box. cover: covers it, and is cut. contain: within it, "
                     "padded. fill: stretched. The last three need both sides.")

PARAM(PARAM_ENLARGE, enlarge, TYPE_BOOLEAN, DEFAULT(true),
      .playground = {"Size", 5},
      .description = "false never scales up. cover then shrinks the box to fit a small source.")

PARAM(PARAM_FILTER, filter, TYPE_CHOICE, DEFAULT(FILTER_LANCZOS),
      CHOICES({"lanczos", FILTER_LANCZOS}, {"cubic", FILTER_CUBIC}, {"linear", FILTER_LINEAR},
              {"area", FILTER_AREA}, {"nearest", FILTER_NEAREST},
              {"bicubic", FILTER_CUBIC}, {"bilinear", FILTER_LINEAR}, {"box", FILTER_AREA}),
      .playground = {"Size", 4},
      .description = "The resampling filter.")

PARAM(PARAM_ANTIALIAS, antialias, TYPE_BOOLEAN, DEFAULT(true),
      .playground = {"Size", 6},
      .description = "true resamples as Pillow does, false as OpenCV does.")

PARAM(PARAM_COLOR, color, TYPE_CHOICE, DEFAULT(COLOR_AUTO),
      CHOICES({"auto", COLOR_AUTO}, {"gray", COLOR_GRAY}, {"grey", COLOR_GRAY}, {"rgb", COLOR_RGB},
              {"bgr", COLOR_BGR}, {"rgba", COLOR_RGBA}, {"nv12", COLOR_NV12}, {"i420", COLOR_I420}),
      .playground = {"Output", 3},
      .description = "auto keeps grey and alpha where the format can. raw and npy default to rgb, "
                     "and only they take bgr. nv12 and i420 are for video encoders, and need raw.")

PARAM(PARAM_BACKGROUND, background, TYPE_COLOR, DEFAULT(0xffffff),
      .playground = {"Output", 4},
      .description = "RRGGBB, RGB or RRGGBBAA in hex, levels such as 255,128,0, or transparent. For "
                     "padding, and for flattening alpha.")

PARAM(PARAM_ORIENT, orient, TYPE_BOOLEAN, DEFAULT(true),
      .playground = {"Crop and turn", 2},
      .description = "Apply the EXIF orientation.")

PARAM(PARAM_CROP, crop, TYPE_BOXES, RANGE(-1e9, 1e9),
      .playground = {"Crop and turn", 1}, .placeholder = "x,y,w,h; …",
      .description = "x,y,w,h in upright source pixels, rounded outward. Repeat it for a stack; "
                     "none gives an empty one.")

PARAM(PARAM_STACK, stack, TYPE_BOOLEAN,
      .playground = {"Tensor", 5},
      .description = "Put crops on a leading axis; true if crop repeats. Needs raw or npy, and a "
                     "fit of exact size.")

PARAM(PARAM_ROTATE, rotate, TYPE_CHOICE, DEFAULT(0),
      CHOICES({"0", 0}, {"90", 90}, {"180", 180}, {"270", 270},
              {"-90", 270}, {"-180", 180}, {"-270", 90}),
      .playground = {"Crop and turn", 3},
      .description = "Degrees clockwise.")

PARAM(PARAM_FLIP, flip, TYPE_CHOICE,
      CHOICES({"h", FLIP_H}, {"v", FLIP_V}),
      .playground = {"Crop and turn", 4}, .placeholder = "none",
      .description = "h swaps left and right, v top and bottom.")

PARAM(PARAM_FORMAT, format, TYPE_CHOICE, .choices = result_format_choices,
      .playground = {"Output", 1},
      .description = "By default the source's if it is JPEG, PNG or WebP; jpeg for raw frames "
                     "and opaque HEIC or AVIF; else png. auto gives avif or webp if the Accept "
                     "header names it, and else jpeg or png.")

PARAM(PARAM_QUALITY, quality, TYPE_INTEGER, RANGE(1, 100), DEFAULT(85),
      .playground = {"Output", 2},
      .description = "For JPEG, WebP and AVIF.")

PARAM(PARAM_EXACT, exact, TYPE_BOOLEAN,
      .playground = {"Output", 5},
      .description = "false allows shortcuts such as shrinking while decoding. It is the default "
                     "for jpeg, avif and lossy webp with antialias=true.")

PARAM(PARAM_ICC, icc, TYPE_CHOICE, DEFAULT(ICC_KEEP),
      CHOICES({"keep", ICC_KEEP}, {"srgb", ICC_SRGB}, {"drop", ICC_DROP}),
      .playground = {"Output", 6},
      .description = "keep carries the colour profile over, unless it is sRGB's, and applies one "
                     "that is too large or that the result cannot carry; srgb always converts "
                     "the pixels; drop ignores the profile.")

PARAM(PARAM_DTYPE, dtype, TYPE_CHOICE, DEFAULT(DTYPE_U8),
      CHOICES({"u8", DTYPE_U8}, {"f16", DTYPE_F16}, {"f32", DTYPE_F32}, {"u16", DTYPE_U16},
              {"uint8", DTYPE_U8}, {"float16", DTYPE_F16}, {"float32", DTYPE_F32},
              {"fp16", DTYPE_F16}, {"fp32", DTYPE_F32}, {"uint16", DTYPE_U16}),
      .playground = {"Tensor", 1},
      .description = "For raw and npy. Floats are (value/255 - mean) / std. u16 gives a grey source's "
                     "own levels.")

PARAM(PARAM_LAYOUT, layout, TYPE_CHOICE, DEFAULT(ORDER_HWC),
      CHOICES({"hwc", ORDER_HWC}, {"chw", ORDER_CHW}, {"nhwc", ORDER_HWC}, {"nchw", ORDER_CHW}),
      .playground = {"Tensor", 2},
      .description = "For raw and npy: channels last or first.")

PARAM(PARAM_MEAN, mean, TYPE_NUMBERS, RANGE(-1e6, 1e6), DEFAULT(0),
      .playground = {"Tensor", 3}, .placeholder = "0",
      .description = "One number, or one for each channel, on the scale of 0 to 1. Needs a float "
                     "dtype.")

PARAM(PARAM_STD, std, TYPE_NUMBERS, RANGE(-1e6, 1e6), DEFAULT(1),
      .playground = {"Tensor", 4}, .placeholder = "1",
      .description = "One number, or one for each channel, on the scale of 0 to 1. Needs a float "
                     "dtype.")

PARAM(PARAM_SRC_FORMAT, src_format, TYPE_CHOICE, .for_info = true,
      CHOICES({"gray", PIXEL_GRAY}, {"grey", PIXEL_GRAY}, {"rgb", PIXEL_RGB}, {"bgr", PIXEL_BGR},
              {"rgba", PIXEL_RGBA}, {"bgra", PIXEL_BGRA}, {"nv12", PIXEL_NV12},
              {"i420", PIXEL_I420}, {"yuyv", PIXEL_YUYV}, {"uyvy", PIXEL_UYVY},
              {"nv21", PIXEL_NV21}, {"yv12", PIXEL_YV12}, {"p010", PIXEL_P010},
              {"gray16", PIXEL_GRAY16}, {"grey16", PIXEL_GRAY16}, {"bgrx", PIXEL_BGRX},
              {"rgbx", PIXEL_RGBX}, {"yvyu", PIXEL_YVYU}, {"rggb", PIXEL_RGGB},
              {"bggr", PIXEL_BGGR}, {"grbg", PIXEL_GRBG}, {"gbrg", PIXEL_GBRG},
              {"rggb16", PIXEL_RGGB16}, {"bggr16", PIXEL_BGGR16}, {"grbg16", PIXEL_GRBG16},
              {"gbrg16", PIXEL_GBRG16}),
      .playground = {"Raw frame", 1},
      .description = "The body is a raw frame of this format. Needs src_width and src_height.")

PARAM(PARAM_SRC_WIDTH, src_width, TYPE_INTEGER, RANGE(1, 65535),
      .for_info = true, .needs_src_format = true,
      .playground = {"Raw frame", 2},
      .description = "A raw frame's width in pixels.")

PARAM(PARAM_SRC_HEIGHT, src_height, TYPE_INTEGER, RANGE(1, 65535),
      .for_info = true, .needs_src_format = true,
      .playground = {"Raw frame", 3},
      .description = "A raw frame's height in pixels.")

PARAM(PARAM_SRC_STRIDE, src_stride, TYPE_SIZES, RANGE(1, INT32_MAX),
      .for_info = true, .needs_src_format = true,
      .playground = {"Raw frame", 4}, .placeholder = "tight",
      .description = "Bytes from row to row: for each plane, or one value as V4L2's bytesperline. "
                     "Tight by default.")

PARAM(PARAM_SRC_OFFSET, src_offset, TYPE_SIZES, RANGE(0, 1e12),
      .for_info = true, .needs_src_format = true,
      .playground = {"Raw frame", 5}, .placeholder = "tight",
      .description = "Where each plane starts, in bytes. By default, right after the last.")

PARAM(PARAM_SRC_MATRIX, src_matrix, TYPE_CHOICE, DEFAULT(MATRIX_BT601), .for_info = true,
      CHOICES({"bt601", MATRIX_BT601}, {"bt709", MATRIX_BT709}),
      .playground = {"Raw frame", 6},
      .description = "A YUV frame's colour matrix.")

PARAM(PARAM_SRC_RANGE, src_range, TYPE_CHOICE, DEFAULT(RANGE_LIMITED), .for_info = true,
      CHOICES({"limited", RANGE_LIMITED}, {"full", RANGE_FULL}),
      .playground = {"Raw frame", 7},
      .description = "A YUV frame's range of values.")

PARAM(PARAM_MAX_WAIT, max_wait, TYPE_INTEGER, RANGE(0, 86400000), .for_info = true,
      .playground = {"Other", 1},
      .description = "Milliseconds. A request not started by then gets busy. The default and the "
                     "most is the server's --timeout.")

PARAM(PARAM_WARP, warp, TYPE_MATRICES,
      .playground = {"Crop and turn", 5}, .placeholder = "a,b,c,d,e,f; …",
      .description = "6 or 9 numbers: the matrix from the upright source to the result, as OpenCV's "
                     "warpAffine or warpPerspective takes it. Needs width and height. Repeat it for "
                     "a stack.")

PARAM(PARAM_SUBSAMPLING, subsampling, TYPE_CHOICE, DEFAULT(420),
      CHOICES({"420", 420}, {"444", 444}, {"4:2:0", 420}, {"4:4:4", 444}),
      .playground = {"Output", 7},
      .description = "For JPEG and AVIF. 444 keeps the colour of every pixel, for text and thin "
                     "lines.")

PARAM(PARAM_PROGRESSIVE, progressive, TYPE_BOOLEAN, DEFAULT(false),
      .playground = {"Output", 8},
      .description = "For JPEG: a smaller file that shows while it loads. The CPU encodes it.")

PARAM(PARAM_LOSSLESS, lossless, TYPE_BOOLEAN,
      .playground = {"Output", 9},
      .description = "For WebP: keep every pixel exactly. quality then has no effect. By "
                     "default true only for a lossless WebP without a format.")

PARAM(PARAM_SRC_WINDOW, src_window, TYPE_SIZES, RANGE(0, 65535), .for_info = true,
      .playground = {"Raw frame", 8}, .placeholder = "low,high",
      .description = "The two levels that become black and white, in a Bayer or gray16 frame, or in "
                     "a grey file of over 8 bits.")

PARAM(PARAM_PRESET, preset, TYPE_CHOICE,
      CHOICES({"ultralytics", PRESET_ULTRALYTICS}, {"yolox", PRESET_YOLOX},
              {"torchvision", PRESET_TORCHVISION}, {"clip", PRESET_CLIP},
              {"qwen-vl", PRESET_QWEN_VL}),
      .playground = {"Model", 1}, .placeholder = "none",
      .description = "A model's own preprocessing: its rule for sizes, and other defaults. Add "
                     "format=png to see the picture.")

PARAM(PARAM_GRAVITY, gravity, TYPE_POSITION, RANGE(0, 1),
      .playground = {"Size", 7}, .placeholder = "center",
      .description = "The part that cover keeps, or where contain puts the picture: center, n, ne, "
                     "e, se, s, sw, w, nw, or x,y from 0 to 1.")

PARAM(PARAM_SHORT_SIDE, short_side, TYPE_INTEGER, RANGE(1, 65535),
      .playground = {"Size", 8},
      .description = "Scales the shorter side to this, in place of a fit. width and height then "
                     "give a box to cut out.")

PARAM(PARAM_MULTIPLE, multiple, TYPE_INTEGER, RANGE(1, 1024),
      .playground = {"Size", 9},
      .description = "contain pads each side only up to the next multiple of this. preset=qwen-vl "
                     "scales to one.")

PARAM(PARAM_CLIP, clip, TYPE_BOOLEAN, DEFAULT(true),
      .playground = {"Crop and turn", 6},
      .description = "With false, the part of a crop outside the image is background, so the box "
                     "keeps its shape.")

PARAM(PARAM_MIN_AREA, min_area, TYPE_INTEGER, RANGE(1, INT32_MAX),
      .playground = {"Model", 2},
      .description = "For preset=qwen-vl: a picture of fewer pixels is enlarged.")

PARAM(PARAM_MAX_AREA, max_area, TYPE_INTEGER, RANGE(1, INT32_MAX),
      .playground = {"Model", 3},
      .description = "For preset=qwen-vl: a picture of more pixels is reduced.")

PARAM(PARAM_SRC_GAINS, src_gains, TYPE_NUMBERS, RANGE(0, 16), .most_numbers = 3, .for_info = true,
      .playground = {"Raw frame", 9}, .placeholder = "1,1,1",
      .description = "A Bayer frame's white balance: the gains of red, green and blue.")

PARAM(PARAM_SRC_CURVE, src_curve, TYPE_CHOICE, DEFAULT(CURVE_NONE), .for_info = true,
      CHOICES({"none", CURVE_NONE}, {"srgb", CURVE_SRGB}),
      .playground = {"Raw frame", 10},
      .description = "srgb encodes a Bayer frame's linear light for display.")

PARAM(PARAM_UNDISTORT, undistort, TYPE_CHOICE,
      CHOICES({"standard", LENS_STANDARD}, {"fisheye", LENS_FISHEYE}, {"plumb_bob", LENS_STANDARD},
              {"rational_polynomial", LENS_STANDARD}, {"equidistant", LENS_FISHEYE}),
      .playground = {"Lens", 1}, .placeholder = "none",
      .description = "Removes a lens's distortion, by OpenCV's model of that name. Needs "
                     "camera_matrix and distortion.")

PARAM(PARAM_CAMERA_MATRIX, camera_matrix, TYPE_NUMBERS, RANGE(-1e7, 1e7), .most_numbers = 9,
      .playground = {"Lens", 2}, .placeholder = "fx,0,cx,0,fy,cy,0,0,1",
      .description = "The calibration's K: 9 numbers, row by row.")

PARAM(PARAM_DISTORTION, distortion, TYPE_NUMBERS, RANGE(-1e6, 1e6), .most_numbers = 14,
      .playground = {"Lens", 3}, .placeholder = "k1,k2,p1,p2,k3",
      .description = "k1,k2,p1,p2, then perhaps k3, then perhaps k4,k5,k6. For fisheye, k1 to k4.")

PARAM(PARAM_NEW_CAMERA_MATRIX, new_camera_matrix, TYPE_NUMBERS, RANGE(-1e7, 1e7),
      .most_numbers = 12,
      .playground = {"Lens", 4}, .placeholder = "camera_matrix",
      .description = "The undistorted picture's camera: 9 numbers, or the 12 of ROS's P.")

PARAM(PARAM_RECTIFY, rectify, TYPE_NUMBERS, RANGE(-1e6, 1e6), .most_numbers = 9,
      .playground = {"Lens", 5}, .placeholder = "none",
      .description = "A stereo camera's rotation R: 9 numbers, row by row.")

PARAM(PARAM_YUV_MATRIX, yuv_matrix, TYPE_CHOICE, DEFAULT(MATRIX_BT601),
      CHOICES({"bt601", MATRIX_BT601}, {"bt709", MATRIX_BT709}),
      .playground = {"Tensor", 6},
      .description = "The colour matrix of an nv12 or i420 result.")

PARAM(PARAM_YUV_RANGE, yuv_range, TYPE_CHOICE, DEFAULT(RANGE_LIMITED),
      CHOICES({"limited", RANGE_LIMITED}, {"full", RANGE_FULL}),
      .playground = {"Tensor", 7},
      .description = "The range of values of an nv12 or i420 result.")

PARAM(PARAM_STRIDE, stride, TYPE_INTEGER, RANGE(2, 1 << 20),
      .playground = {"Tensor", 8}, .placeholder = "tight",
      .description = "Bytes from one luma row of an nv12 or i420 result to the next.")

PARAM(PARAM_BIT_DEPTH, bit_depth, TYPE_CHOICE, CHOICES({"8", 8}, {"16", 16}),
      .playground = {"Output", 10},
      .description = "For PNG. By default 16 for a grey source of over 8 bits without src_window.")

PARAM(PARAM_PALETTE, palette, TYPE_CHOICE, DEFAULT(PALETTE_COLORS),
      CHOICES({"colors", PALETTE_COLORS}, {"index", PALETTE_INDEX}, {"colours", PALETTE_COLORS}),
      .playground = {"Output", 11},
      .description = "index reads a palette file's numbers as grey levels, as a mask needs. The "
                     "filter is then nearest.")
/* clang-format on */
