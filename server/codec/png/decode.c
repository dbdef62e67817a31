#include "codec/png/decode.h"

#include <png.h>

#include "base/heap.h"
#include "codec/checks.h"
#include "codec/cicp.h"
#include "codec/hdr.h"
#include "codec/png/checksums.h"
#include "codec/png/chunks.h"
#include "codec/png/metadata.h"
#include "codec/png/quick/quick.h"
#include "codec/samples.h"

/*
 * The most compressed data that may follow the last row. libpng inflates all of it only to discard
 * it, and it can inflate to 1000 times its size.
 */
#define MAX_EXCESS_DATA (16 * KIB)

/* The parts of the file that libpng is given, in this order. Any may be empty. */
enum { SIGNATURE, HEADER, PALETTE, TRANSPARENCY, PIXELS, PART_COUNT };

struct reader {
    png_structp png;
    png_infop info;
    struct bytes parts[PART_COUNT]; /* what is left of each */
    uint32_t height;                /* 0 until the rows are being read */
    size_t excess;                  /* bytes read after the last row */

    /* For the transforms of a row. */
    const struct decode *decode;
    struct levels levels; /* the samples that mean black and white */
    struct hdr_converter hdr;
    enum pixel_format format;
};

static void on_error(png_structp png, png_const_charp text)
{
    error_set(png_get_error_ptr(png), STATUS_BAD_IMAGE, "the PNG is damaged: %s", text);
    png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, png_const_charp text)
{
    (void)png;
    (void)text;
}

/*
 * libpng gets only the chunks that the pixels need, and gets them in the standard's order, since it
 * drops a tRNS that comes before PLTE. metadata.c reads the other ancillary chunks. The last part
 * begins at any other critical chunk, which should be IDAT, or at a truncated one.
 */
static void find_parts(struct bytes file, struct bytes parts[PART_COUNT])
{
    enum { ANCILLARY = 0x20, COLOR_TYPE = 9 };
    parts[SIGNATURE] = (struct bytes){file.data, PNG_SIGNATURE_SIZE};
    parts[PIXELS] = bytes_after(file, PNG_SIGNATURE_SIZE);
    struct chunk chunk;
    for (struct bytes rest = parts[PIXELS]; next_chunk(&rest, &chunk); parts[PIXELS] = rest) {
        struct bytes *part = BYTES_HAVE(chunk.type, 0, "IHDR")   ? &parts[HEADER]
                             : BYTES_HAVE(chunk.type, 0, "PLTE") ? &parts[PALETTE]
                             : BYTES_HAVE(chunk.type, 0, "tRNS") ? &parts[TRANSPARENCY]
                                                                 : NULL;
        if (part && !part->size)
            *part = (struct bytes){parts[PIXELS].data, CHUNK_OVERHEAD + chunk.body.size};
        else if (!(chunk.type.data[0] & ANCILLARY))
            break;
    }
    /* Unless the samples are indices, a palette is only a suggestion for old displays. */
    if (!BYTES_HAVE(parts[HEADER], CHUNK_HEADER_SIZE + COLOR_TYPE, "\3"))
        parts[PALETTE].size = 0;
}

static bool is_past_last_row(const struct reader *r)
{
    return r->height && (png_get_current_row_number(r->png) >= r->height ||
                         png_get_current_pass_number(r->png) >= PNG_INTERLACE_ADAM7_PASSES);
}

static void on_read(png_structp png, png_bytep to, png_size_t size)
{
    struct reader *r = png_get_io_ptr(png);
    struct bytes *rest = r->parts;
    while (!rest->size && rest < &r->parts[PIXELS])
        rest++;
    if (is_past_last_row(r) && (r->excess += size) > MAX_EXCESS_DATA)
        png_error(png, "it has far more pixel data than its size allows");
    if (size > rest->size) {
        codec_truncated("PNG", png_get_error_ptr(png));
        png_longjmp(png, 1);
    }
    memcpy(to, rest->data, size);
    *rest = bytes_after(*rest, size);
}

static bool reader_open(struct reader *r, struct bytes file, struct error *err)
{
    *r = (struct reader){0};
    find_parts(file, r->parts);
    r->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, err, on_error, ignore_warning);
    r->info = r->png ? png_create_info_struct(r->png) : NULL;
    return r->info || FAIL(err, STATUS_INTERNAL, "out of memory");
}

static void read_header(struct reader *r)
{
    png_set_read_fn(r->png, r, on_read);
    /* Turn off libpng's limits on the size, because the server's give better messages. */
    png_set_user_limits(r->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_chunk_malloc_max(r->png, PNG_UINT_31_MAX);
#ifdef PNG_MAXIMUM_INFLATE_WINDOW
    /* Some writers declare a smaller zlib window than they use. */
    png_set_option(r->png, PNG_MAXIMUM_INFLATE_WINDOW, PNG_OPTION_ON);
#endif

    /* Else libpng would allocate the length that a truncated ancillary chunk claims. */
    png_set_keep_unknown_chunks(r->png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(r->png, r->info);
}

static bool fill_source(struct reader *r, struct source *source)
{
    if (setjmp(png_jmpbuf(r->png)))
        return false;
    read_header(r);

    const int type = png_get_color_type(r->png, r->info);
    const bool color = type & PNG_COLOR_MASK_COLOR;
    const bool alpha = type & PNG_COLOR_MASK_ALPHA || png_get_valid(r->png, r->info, PNG_INFO_tRNS);
    source->width = (int)png_get_image_width(r->png, r->info);
    source->height = (int)png_get_image_height(r->png, r->info);
    source->bit_depth = png_get_bit_depth(r->png, r->info);
    source->pixels =
        color ? (alpha ? PIXEL_RGBA : PIXEL_RGB) : (alpha ? PIXEL_GRAY_ALPHA : PIXEL_GRAY);
    source->has_palette = type == PNG_COLOR_TYPE_PALETTE;
    /* zlib, two rows and libdeflate. */
    source->decode_memory = 64 * KIB + (size_t)source->width * 16 + QUICK_DECODE_MEMORY;
    return true;
}

bool png_probe(struct bytes file, struct source *source, struct error *err)
{
    if (BYTES_HAVE(file, PNG_SIGNATURE_SIZE + 4, "CgBI"))
        return FAIL(err, STATUS_UNSUPPORTED_FORMAT,
                    "Apple's CgBI variant of PNG is not supported: send a standard PNG");
    if (!png_metadata_check(file, err))
        return false;
    struct reader r;
    const bool ok = reader_open(&r, file, err) && fill_source(&r, source) &&
                    png_metadata_read(file, source, err);
    png_destroy_read_struct(&r.png, &r.info, NULL);
    source->is_hdr = ok && cicp_is_hdr(png_metadata_cicp(file).transfer);
    if (ok && format_is_gray(source->pixels) && !source->is_hdr)
        source->levels.white = (1 << source->bit_depth) - 1;
    return ok;
}

static void read_colors(const struct reader *r, const struct decode *decode, struct png_colors *to)
{
    const int bits = png_get_bit_depth(r->png, r->info), white = (1 << bits) - 1;
    png_colorp colors;
    png_bytep alphas = NULL;
    png_color_16p key = NULL;
    int count = 0;
    *to = (struct png_colors){.levels = decode_levels(decode, levels_between(0, UINT16_MAX))};
    palette_init(&to->palette);
    png_get_tRNS(r->png, r->info, &alphas, &count, &key);

    const int type = png_get_color_type(r->png, r->info);
    if (decode->as_indices) {
        palette_use_indices(&to->palette);
        return;
    }
    if (type == PNG_COLOR_TYPE_PALETTE) {
        for (int i = 0; i < count; i++)
            to->palette.colors[i][3] = alphas[i];
        if (png_get_PLTE(r->png, r->info, &colors, &count))
            for (int i = 0; i < count; i++)
                memcpy(to->palette.colors[i], &colors[i], 3);
        return;
    }

    if (key) {
        to->transparent[0] = (type == PNG_COLOR_TYPE_GRAY ? key->gray : key->red) & white;
        to->transparent[1] = key->green & white;
        to->transparent[2] = key->blue & white;
    }
    for (int i = 0; bits < 8 && i <= white; i++) {
        memset(to->palette.colors[i], 255 * i / white, 3);
        to->palette.colors[i][3] = i == to->transparent[0] ? 0 : 255;
    }
}

static bool fill_colors(struct reader *r, const struct decode *decode, struct png_colors *colors)
{
    if (setjmp(png_jmpbuf(r->png)))
        return false;
    read_header(r);
    read_colors(r, decode, colors);
    return true;
}

bool png_read_colors(struct bytes file, const struct decode *decode, struct png_colors *colors,
                     struct error *err)
{
    struct reader r;
    heap_guard_begin(SIZE_MAX); /* libpng leaves out a tRNS for which it has no memory */
    const bool ok = reader_open(&r, file, err) && fill_colors(&r, decode, colors);
    png_destroy_read_struct(&r.png, &r.info, NULL);
    return heap_guard_end() == HEAP_SUFFICED ? ok : FAIL(err, STATUS_INTERNAL, "out of memory");
}

/* Takes the place of png_set_scale_16() for grey with a window. It narrows the row in place. */
static void apply_window(png_structp png, png_row_infop row, png_bytep data)
{
    const struct reader *r = png_get_user_transform_ptr(png);
    const struct levels alpha = levels_between(0, UINT16_MAX);
    const bool has_alpha = row->channels == 2;
    const uint8_t *from = data;
    for (uint32_t x = row->width; x > 0; x--, from += has_alpha ? 4 : 2) {
        *data++ = (uint8_t)levels_to_byte(r->levels, (int)read_be16(from));
        if (has_alpha)
            *data++ = (uint8_t)levels_to_byte(alpha, (int)read_be16(from + 2));
    }
}

/* The same for 16-bit grey that loses its alpha. */
static void drop_alpha(png_structp png, png_row_infop row, png_bytep data)
{
    const struct reader *r = png_get_user_transform_ptr(png);
    const struct samples grays = {data, 16, .step = 2};
    const struct samples alphas = {data, 16, levels_between(0, UINT16_MAX), .first = 1, .step = 2};
    samples_read_words(&grays, &alphas, r->decode, data, row->width);
}

/* The same for HDR. libpng aligns its row. */
static void convert_hdr(png_structp png, png_row_infop row, png_bytep data)
{
    const struct reader *r = png_get_user_transform_ptr(png);
    const struct levels range = r->levels;
    const int colors = row->channels - format_has_alpha(r->format);
    uint16_t *const samples = (uint16_t *)data, *next = samples;
    for (uint32_t x = row->width; x > 0; x--) {
        for (int c = 0; c < row->channels; c++, next++) {
            *next = (uint16_t)read_be16((const uint8_t *)next);
            if (range.low && c < colors)
                *next = hdr_sample(range, *next);
        }
    }
    hdr_convert(&r->hdr, r->format, samples, data, row->width);
}

/* Chooses how samples become bytes. A window asks for the stored levels, even of HDR. */
static void set_transforms(struct reader *r, const struct decoding *d, struct png_cicp cicp)
{
    r->format = d->view.layout.format;
    r->decode = d->decode;
    const bool as_words = r->format == PIXEL_GRAY16;
    if (d->decode->as_indices || (as_words && !d->decode->drops_alpha)) { /* kept as they are */
        png_set_packing(r->png);
        png_set_swap(r->png);
        return;
    }
    png_set_expand(r->png);
    if (d->decode->drops_alpha && !as_words)
        png_set_strip_alpha(r->png);
    if (as_words) {
        png_set_read_user_transform_fn(r->png, drop_alpha);
    } else if (d->decode->window.span) {
        r->levels = d->decode->window;
        png_set_read_user_transform_fn(r->png, apply_window);
    } else if (cicp_is_hdr(cicp.transfer)) {
        const int unit = png_get_bit_depth(r->png, r->info) == 16 ? 256 : 257;
        r->levels = cicp.is_full_range ? levels_between(0, UINT16_MAX)
                                       : levels_between(16 * unit, 235 * unit);
        r->hdr = hdr_converter_for(cicp.primaries, cicp.transfer);
        png_set_expand_16(r->png);
        png_set_read_user_transform_fn(r->png, convert_hdr);
    } else {
        png_set_scale_16(r->png);
        return;
    }
    png_set_user_transform_info(r->png, r, as_words ? 16 : 8, format_channels(r->format));
}

/* An upper estimate. Each of a row's interlaced parts has a filter byte, and is rounded up. */
static size_t inflated_size(const struct reader *r)
{
    return (png_get_rowbytes(r->png, r->info) + 8) * png_get_image_height(r->png, r->info);
}

static bool read_pixels(struct reader *r, struct decoding *d, struct error *err)
{
    const struct view *view = &d->view;
    /* Once the last row has come, the stream's end may be missing: the checksums were right. */
    if (setjmp(png_jmpbuf(r->png)))
        return is_past_last_row(r) && r->excess <= MAX_EXCESS_DATA;
    read_header(r);

    const struct png_cicp cicp = png_metadata_cicp(d->file);
    struct png_colors colors;
    read_colors(r, d->decode, &colors);
    if (!cicp_is_hdr(cicp.transfer) && !d->decode->drops_alpha && png_quick_decode(d, &colors))
        return true;

    if (!png_check_pixel_data(d->file, inflated_size(r), d->cancelled, err))
        return false;
    png_set_crc_action(r->png, PNG_CRC_QUIET_USE, PNG_CRC_NO_CHANGE);
    set_transforms(r, d, cicp);
    const int passes = png_set_interlace_handling(r->png);
    png_read_update_info(r->png, r->info);
    if (png_get_rowbytes(r->png, r->info) != view->layout.planes[0].row_bytes)
        png_error(r->png, "its rows differ from its header");

    r->height = view->layout.height;
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < view->layout.height && !is_cancelled(d->cancelled); y++)
            png_read_row(r->png, view_row(view, 0, y), NULL);
    return true;
}

bool png_decode(struct decoding *decoding, struct error *err)
{
    struct reader r;
    struct error failure; /* libpng's error at the stream's end may be forgiven */
    const bool ok =
        reader_open(&r, decoding->file, &failure) && read_pixels(&r, decoding, &failure);
    png_destroy_read_struct(&r.png, &r.info, NULL);
    if (!ok)
        *err = failure;
    return ok;
}
