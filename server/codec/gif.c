/* Reads a GIF's first frame with giflib, and places it on the GIF's logical screen (its canvas). */
#include <gif_lib.h>

#include "base/bytes.h"
#include "codec/checks.h"
#include "codec/codec.h"
#include "codec/fill.h"
#include "codec/palette.h"

struct reader {
    GifFileType *gif;
    int open_error;
    struct bytes rest;
    bool hit_eof;
    int transparent; /* an index, or NO_TRANSPARENT_COLOR */
    struct palette palette;
    uint8_t background[4];
};

static int on_read(GifFileType *gif, GifByteType *to, int size)
{
    struct reader *r = gif->UserData;
    if ((size_t)size <= r->rest.size) {
        memcpy(to, r->rest.data, size);
        r->rest = bytes_after(r->rest, size);
        return size;
    }
    /* Some writers omit the zero byte that ends the pixel data. giflib needs it, so supply one. */
    const bool add_terminator = size == 1 && !r->hit_eof;
    r->hit_eof = true;
    if (add_terminator)
        *to = 0;
    return add_terminator;
}

static bool report_failure(const struct reader *r, struct error *err)
{
    const int code = r->gif ? r->gif->Error : r->open_error;
    const char *text = GifErrorString(code);
    if (r->hit_eof || code == D_GIF_ERR_EOF_TOO_SOON)
        return codec_truncated("GIF", err);
    if (code == D_GIF_ERR_NOT_ENOUGH_MEM)
        return FAIL(err, STATUS_INTERNAL, "out of memory");
    return FAIL(err, STATUS_BAD_IMAGE, "the GIF is damaged, and pixel data is missing: %s",
                text ? text : "it has no frame");
}

static bool read_extension(struct reader *r)
{
    int code;
    GifByteType *block; /* its length, then its bytes */
    GraphicsControlBlock control;
    if (!DGifGetExtension(r->gif, &code, &block))
        return false;
    if (code == GRAPHICS_EXT_FUNC_CODE && block &&
        DGifExtensionToGCB(block[0], block + 1, &control))
        r->transparent = control.TransparentColor;
    while (block)
        if (!DGifGetExtensionNext(r->gif, &block))
            return false;
    return true;
}

static bool find_frame(struct reader *r)
{
    while (!r->hit_eof) {
        GifRecordType type;
        if (!DGifGetRecordType(r->gif, &type))
            continue; /* a stray byte between blocks */
        if (type == IMAGE_DESC_RECORD_TYPE)
            return DGifGetImageDesc(r->gif);
        if (type != EXTENSION_RECORD_TYPE || !read_extension(r))
            break;
    }
    return false;
}

static void put_color(uint8_t *to, GifColorType color)
{
    memcpy(to, (uint8_t[]){color.Red, color.Green, color.Blue}, 3);
}

static void read_palette(struct reader *r)
{
    const ColorMapObject *map = r->gif->Image.ColorMap ? r->gif->Image.ColorMap : r->gif->SColorMap;
    palette_init(&r->palette);
    for (int i = 0; i < (map ? map->ColorCount : 256); i++)
        put_color(r->palette.colors[i], map ? map->Colors[i] : (GifColorType){i, i, i});
    if (r->transparent != NO_TRANSPARENT_COLOR)
        r->palette.colors[r->transparent][3] = 0;
}

/*
 * Chooses the colour of the screen around the frame. It is transparent if the frame has a
 * transparent colour, and is otherwise the GIF's background colour.
 */
static void choose_background(struct reader *r)
{
    const ColorMapObject *map = r->gif->SColorMap;
    const bool has_transparency = r->transparent != NO_TRANSPARENT_COLOR;
    const int index = has_transparency ? r->transparent : r->gif->SBackGroundColor;
    memcpy(r->background, r->palette.colors[index], sizeof r->background);
    if (!has_transparency && map && index < map->ColorCount)
        put_color(r->background, map->Colors[index]);
}

/* Reads up to the first frame's pixels. Call reader_close() afterwards, even on failure. */
static bool reader_open(struct reader *r, struct bytes file, struct error *err)
{
    *r = (struct reader){.rest = file, .transparent = NO_TRANSPARENT_COLOR};
    r->gif = DGifOpen(r, on_read, &r->open_error);
    if (!r->gif || !find_frame(r))
        return report_failure(r, err);
    if (r->gif->Image.Width < 1 || r->gif->Image.Height < 1)
        return FAIL(err, STATUS_BAD_IMAGE, "the GIF's first frame has no pixels");
    read_palette(r);
    choose_background(r);
    return true;
}

static void reader_close(struct reader *r)
{
    int ignored;
    if (r->gif)
        DGifCloseFile(r->gif, &ignored);
}

static bool fill_source(const struct reader *r, struct source *source, struct error *err)
{
    const bool gray = palette_is_gray(&r->palette) && !memcmp(r->background, r->background + 1, 2);
    source->pixels = r->transparent != NO_TRANSPARENT_COLOR ? PIXEL_RGBA
                     : gray                                 ? PIXEL_GRAY
                                                            : PIXEL_RGB;
    source->has_palette = true;
    source->decode_memory = 64 * KIB;
    if (r->gif->AspectByte) /* a pixel's width is (AspectByte + 15) / 64 of its height */
        source->density = (struct density){.x = 64, .y = r->gif->AspectByte + 15};

    /* If the frame does not fit on the screen, enlarge the screen, as browsers do. */
    const GifImageDesc *frame = &r->gif->Image;
    return codec_set_size(source, MAX(r->gif->SWidth, frame->Left + frame->Width),
                          MAX(r->gif->SHeight, frame->Top + frame->Height), err);
}

/* Moves past the current frame's pixel data, without decoding it. */
static bool skip_frame(struct reader *r)
{
    int code_size;
    GifByteType *block;
    bool ok = DGifGetCode(r->gif, &code_size, &block);
    while (ok && block)
        ok = DGifGetCodeNext(r->gif, &block);
    return ok;
}

static bool probe(struct bytes file, struct source *source, struct error *err)
{
    struct reader r;
    const bool ok = reader_open(&r, file, err) && fill_source(&r, source, err);
    source->has_more_frames = ok && skip_frame(&r) && find_frame(&r);
    reader_close(&r);
    return ok;
}

static void fill_around_frame(const struct reader *r, const struct view *view)
{
    const GifImageDesc *frame = &r->gif->Image;
    pixels_fill_around(view, (struct rect){frame->Left, frame->Top, frame->Width, frame->Height},
                       r->background);
}

/* Reads the frame's rows `first`, `first + step` and so on: one pass of an interlaced frame. */
static bool read_rows(struct reader *r, const struct decoding *d, int first, int step)
{
    const struct view *view = &d->view;
    const GifImageDesc *frame = &r->gif->Image;
    const int channels = format_channels(view->layout.format);
    for (int y = first; y < frame->Height && !is_cancelled(d->cancelled); y += step) {
        uint8_t *row = view_row(view, 0, frame->Top + y) + frame->Left * channels;
        uint8_t *indices = row + frame->Width * (channels - 1);
        if (!DGifGetLine(r->gif, indices, frame->Width))
            return false;
        palette_expand(&r->palette, indices, row, channels, frame->Width);
    }
    return true;
}

static bool read_frame(struct reader *r, const struct decoding *d)
{
    if (d->decode->as_indices) {
        palette_use_indices(&r->palette);
        r->background[0] =
            (uint8_t)(r->transparent != NO_TRANSPARENT_COLOR ? r->transparent
                                                             : r->gif->SBackGroundColor);
    }
    if (!r->gif->Image.Interlace)
        return read_rows(r, d, 0, 1);
    return read_rows(r, d, 0, 8) && read_rows(r, d, 4, 8) && read_rows(r, d, 2, 4) &&
           read_rows(r, d, 1, 2);
}

static bool decode(struct decoding *decoding, struct error *err)
{
    struct reader r;
    const bool ok = reader_open(&r, decoding->file, err) &&
                    (read_frame(&r, decoding) || report_failure(&r, err));
    if (ok)
        fill_around_frame(&r, &decoding->view);
    reader_close(&r);
    return ok;
}

static bool sniff(struct bytes file)
{
    return BYTES_HAVE(file, 0, "GIF87a") || BYTES_HAVE(file, 0, "GIF89a");
}

const struct codec gif_codec = {
    .name = "gif",
    .library = "giflib",
    .speed = {.decode_byte = 10, .decode_pixel = 6},
    .sniff = sniff,
    .probe = probe,
    .decode = decode,
};
