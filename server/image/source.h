/* What an image's header says. A plan is made from this and the parameters alone. */
#ifndef PINPIX_IMAGE_SOURCE_H
#define PINPIX_IMAGE_SOURCE_H

#include "common/params.h"
#include "image/density.h"
#include "image/srgb.h"
#include "image/view.h"

enum profile_space { PROFILE_NONE, PROFILE_GRAY, PROFILE_RGB, PROFILE_CMYK };

/* The stored levels that stand for black and for white. */
struct gray_levels {
    int black, white;
};

static inline int level_of_byte(struct gray_levels levels, int byte)
{
    return (levels.black * (255 - byte) + levels.white * byte + 127) / 255;
}

struct source {
    const char *format;       /* "jpeg", "png"…, or a raw frame's src_format */
    enum format preferred;    /* the default output format */
    bool prefers_lossless;    /* the default of `lossless`, with that format */
    int width, height;        /* as stored */
    enum pixel_format pixels; /* what a plain decode gives */
    int orientation;          /* EXIF's 1 to 8 */
    int bit_depth;            /* of a stored sample */
    int scans;                /* passes that the decoder makes over the picture */
    size_t decode_memory;     /* an upper estimate of what the codec library will allocate */
    unsigned parts;           /* that threads can decode at once, each with `decode_memory` */
    size_t trailing_zeros;    /* bytes to cut off the end of the file before decoding it */
    bool has_more_frames;     /* or pages; only the first is decoded */
    struct density density;   /* as stored, and not checked */

    /*
     * For grey whose samples are plain levels, as those of HDR are not; else zeros. If they have
     * over 8 bits, the decoder can give them as they are, as PIXEL_GRAY16. If there is alpha too,
     * the decoder can drop that.
     */
    struct gray_levels levels;
    bool is_hdr;      /* it is tone-mapped as it is decoded */
    bool has_palette; /* the decoder can give its indices, as PIXEL_GRAY */

    /* The embedded profile, if it suits the pixels. source_free() frees both its forms. */
    enum profile_space profile_space;
    uint8_t *profile;
    size_t profile_size;
    struct matrix_profile *matrix_profile; /* the same, if matrix_profile_read() has parsed it */

    /* The shortcuts that the decoder offers. */
    bool can_shrink;          /* by 2, 4 or 8, sizes rounded up */
    bool can_skip_deblocking; /* and the edges of its blocks are then faint */
    bool can_give_luma;       /* as PIXEL_GRAY */
    int chroma_x, chroma_y;   /* it can give PIXEL_YCBCR, stored with these steps; else 0 */

    /* Unless it is 0, the decoder needs rows with room for a multiple of this many pixels. */
    int row_multiple;

    /* A raw frame needs no decoding: `frame` lies over the uploaded bytes. */
    bool is_frame;
    struct layout frame;
};

enum { IGNORE_ALPHA = -1 };

/* What a plan asks the decoder to produce. */
struct decode {
    struct layout layout;
    int shrink; /* 1, 2, 4 or 8 */
    bool skips_deblocking;
    bool as_indices;      /* of the palette */
    bool as_stored;       /* grey whose white is zero is not inverted */
    bool drops_alpha;     /* of grey that has `levels`. Only the CPU's decoders can */
    int background;       /* the level that then shows through 16-bit grey, or IGNORE_ALPHA */
    bool to_srgb;         /* convert from the source's profile */
    struct levels window; /* only for grey of over 8 bits; a span of 0 means none */
};

/* How a decoder scales colour samples whose `whole` range is given. Alpha takes no window. */
static inline struct levels decode_levels(const struct decode *decode, struct levels whole)
{
    return decode->window.span ? decode->window : whole;
}

/* Describes a raw frame from the src_* parameters. It needs none of the frame's bytes. */
bool source_from_params(struct source *source, const struct params *params, struct error *err);

/* Fails if the image has no pixels, too many, or a side over MAX_SIDE. */
bool source_check_size(const struct source *source, uint64_t max_pixels, struct error *err);

/*
 * Fails if a raw frame's body is so long that the src_* parameters must be wrong: 1.5 times the
 * frame or more, when neither src_stride nor src_offset says that the body holds more than pixels.
 */
bool source_check_length(const struct source *source, const struct params *params, uint64_t length,
                         struct error *err);

/* Fails if a parameter is given that is only for another kind of source. */
bool source_check_params(const struct source *source, const struct params *params,
                         struct error *err);

/* The layout in which its decoder writes pixels of this format, which is not PIXEL_YCBCR. */
struct layout source_decoded_layout(const struct source *source, enum pixel_format format,
                                    int shrink);

void source_free(struct source *source);

bool decode_equal(const struct decode *a, const struct decode *b);

#endif
