#include "codec/tiff/page.h"

#include "codec/exif.h"

enum { MAX_SAMPLES = 16 };

/*
 * Tiles are decoded whole, even where they extend past the image, so a small image with huge tiles
 * could take much memory and time. One tile, and all the tiles together, may be as large as these
 * limits or four times the image, whichever is more.
 */
#define ALLOWED_TILE_SIZE (16 * MIB)
#define ALLOWED_TOTAL_TILE_SIZE (128 * MIB)

/* A larger strip that needs converting is read row by row, where libtiff allows that. */
#define MAX_BUFFERED_STRIP_SIZE MIB

static bool check_compression(const struct tiff_page *page, struct error *err)
{
    /* JBIG's library allocates whatever size the data claims, and aborts if that fails. */
    if (page->compression == COMPRESSION_JBIG)
        return FAIL(err, STATUS_UNSUPPORTED_FORMAT,
                    "a TIFF with JBIG compression is not supported: use Group 4, LZW or Deflate");
    const TIFFCodec *known = TIFFFindCODEC(page->compression);
    return TIFFIsCODECConfigured(page->compression) ||
           FAIL(err, STATUS_UNSUPPORTED_FORMAT,
                "a TIFF with compression %u (%s) is not supported: use LZW, Deflate or JPEG",
                page->compression, known ? known->name : "unknown to libtiff");
}

static enum tiff_colors choose_colors(TIFF *tiff, const struct tiff_page *page)
{
    const unsigned if_absent = page->samples >= 3 ? PHOTOMETRIC_RGB
                               : page->bits == 1  ? PHOTOMETRIC_MINISWHITE
                                                  : PHOTOMETRIC_MINISBLACK;
    switch (tiff_tag16(tiff, TIFFTAG_PHOTOMETRIC, if_absent)) {
    case PHOTOMETRIC_MINISBLACK:
        return TIFF_GRAY;
    case PHOTOMETRIC_MINISWHITE:
        return TIFF_INVERTED_GRAY;
    case PHOTOMETRIC_PALETTE:
        return TIFF_PALETTE;
    case PHOTOMETRIC_RGB:
        return page->samples >= 3 ? TIFF_RGB : TIFF_GRAY;
    case PHOTOMETRIC_SEPARATED:
        return page->samples >= 4 && tiff_tag16(tiff, TIFFTAG_INKSET, INKSET_CMYK) == INKSET_CMYK
                   ? TIFF_CMYK
                   : TIFF_OTHER;
    case PHOTOMETRIC_CIELAB: /* not left to libtiff, whose conversion has a yellow cast */
        return page->samples >= 3 ? TIFF_LAB : TIFF_OTHER;
    case PHOTOMETRIC_YCBCR:
        if (page->samples == 1)
            return TIFF_GRAY;
        if (page->compression != COMPRESSION_JPEG || page->is_planar || page->samples != 3)
            return TIFF_OTHER;
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
        return TIFF_RGB;
    default:
        return TIFF_OTHER;
    }
}

static bool check_samples(TIFF *tiff, const struct tiff_page *page, struct error *err)
{
    const unsigned format = tiff_tag16(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    const bool is_unsigned = format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID;
    char why[1024]; /* libtiff requires this size */

    if (page->samples > MAX_SAMPLES)
        return FAIL(err, STATUS_UNSUPPORTED_FORMAT,
                    "a TIFF of %d channels is not supported: the most is %d", page->samples,
                    MAX_SAMPLES);
    if (page->colors == TIFF_OTHER)
        return TIFFRGBAImageOK(tiff, why) ||
               FAIL(err, STATUS_UNSUPPORTED_FORMAT, "this kind of TIFF is not supported: %s", why);
    if (!is_unsigned || page->bits < 1 || page->bits > (page->colors == TIFF_PALETTE ? 8 : 16))
        return FAIL(err, STATUS_UNSUPPORTED_FORMAT,
                    "a TIFF of %d-bit %s samples is not supported: send unsigned ones of up to 16 "
                    "bits, or 8 with a palette",
                    page->bits,
                    is_unsigned                  ? "unsigned"
                    : format == SAMPLEFORMAT_INT ? "signed"
                                                 : "floating-point");
    return true;
}

static bool read_palette(TIFF *tiff, struct tiff_page *page, struct error *err)
{
    uint16_t *map[3];
    if (!TIFFGetField(tiff, TIFFTAG_COLORMAP, &map[0], &map[1], &map[2]))
        return FAIL(err, STATUS_BAD_IMAGE, "the TIFF is damaged: its palette is missing");

    /* Entries have 16 bits, but old writers stored 8. Assume 8 if no entry is over 255. */
    unsigned all = 0;
    for (int i = 0; i < 1 << page->bits; i++)
        all |= map[0][i] | map[1][i] | map[2][i];
    palette_init(&page->palette);
    for (int i = 0; i < 1 << page->bits; i++)
        for (int c = 0; c < 3; c++)
            page->palette.colors[i][c] = (uint8_t)(map[c][i] >> (all > 255 ? 8 : 0));
    return true;
}

static void find_alpha(const struct tiff_file *file, struct tiff_page *page)
{
    uint16_t count = 0, *kinds = NULL;
    if (page->colors == TIFF_OTHER || page->samples == page->color_samples)
        return;
    TIFFGetField(file->tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds);
    const unsigned kind = count ? kinds[0] : EXTRASAMPLE_UNSPECIFIED;

    /* OpenCV writes RGBA without the tag, which libtiff then reports as "unspecified". */
    const bool untagged =
        page->colors == TIFF_RGB && page->samples == 4 &&
        exif_tag_value(file->bytes, TIFFTAG_SAMPLESPERPIXEL, 0) &&
        exif_tag_value(file->bytes, TIFFTAG_EXTRASAMPLES, UINT32_MAX) == UINT32_MAX;
    page->is_premultiplied =
        kind == EXTRASAMPLE_ASSOCALPHA &&
        (page->colors == TIFF_GRAY || page->colors == TIFF_RGB || page->colors == TIFF_CMYK);
    page->has_alpha = kind != EXTRASAMPLE_UNSPECIFIED || untagged;
}

static size_t row_size(const struct tiff_page *page, uint32_t width)
{
    return DIV_UP((size_t)width * (page->is_planar ? 1 : page->samples) * page->bits, 8);
}

static bool tiles_total_too_large(const struct tiff_page *page)
{
    const uint64_t tiles = DIV_UP((uint64_t)page->width, page->block_width) *
                           DIV_UP((uint64_t)page->height, page->block_height);
    const size_t limit = MAX(ALLOWED_TOTAL_TILE_SIZE / (page->is_planar ? page->samples : 1),
                             4 * row_size(page, page->width) * page->height);
    return tiles > limit / (page->block_pitch * page->block_height);
}

static bool find_tiles(TIFF *tiff, struct tiff_page *page, struct error *err)
{
    page->blocks = TIFF_TILES;
    page->block_width = tiff_tag32(tiff, TIFFTAG_TILEWIDTH, 0);
    page->block_height = tiff_tag32(tiff, TIFFTAG_TILELENGTH, 0);
    page->block_pitch = row_size(page, page->block_width);

    const size_t limit = MAX(ALLOWED_TILE_SIZE / (page->is_planar ? page->samples : 1),
                             4 * row_size(page, page->width) * page->height);
    if (!page->block_pitch || !page->block_height ||
        page->block_height > limit / page->block_pitch || TIFFTileSize64(tiff) > limit ||
        tiles_total_too_large(page))
        return FAIL(err, STATUS_BAD_IMAGE, "the TIFF claims tiles of %ux%u for an image of %ux%u",
                    page->block_width, page->block_height, page->width, page->height);
    return true;
}

static void find_strips(TIFF *tiff, struct tiff_page *page)
{
    const uint32_t rows = tiff_tag32(tiff, TIFFTAG_ROWSPERSTRIP, page->height);
    page->blocks = TIFF_STRIPS;
    page->block_width = page->width;
    page->block_height = CLAMP(rows, 1, page->height);
    page->block_pitch = row_size(page, page->width);
    if (page->is_planar || page->colors == TIFF_OTHER)
        return;

    page->decodes_in_place = page->is_in_order && page->bits == 8;
    if (!page->decodes_in_place &&
        page->block_pitch * page->block_height > MAX_BUFFERED_STRIP_SIZE &&
        page->compression != COMPRESSION_JBIG && /* JBIG decodes only whole strips */
        TIFFScanlineSize64(tiff) == page->block_pitch) {
        page->blocks = TIFF_ROWS;
        page->block_height = 1;
    }
}

bool tiff_read_page(const struct tiff_file *file, struct tiff_page *page, struct error *err)
{
    TIFF *tiff = file->tiff;
    *page = (struct tiff_page){
        .width = tiff_tag32(tiff, TIFFTAG_IMAGEWIDTH, 0),
        .height = tiff_tag32(tiff, TIFFTAG_IMAGELENGTH, 0),
        .bits = tiff_tag16(tiff, TIFFTAG_BITSPERSAMPLE, 1),
        .samples = tiff_tag16(tiff, TIFFTAG_SAMPLESPERPIXEL, 1),
        .compression = tiff_tag16(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE),
    };
    page->is_planar =
        page->samples > 1 && tiff_tag16(tiff, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE;
    if (!check_compression(page, err))
        return false;

    page->colors = choose_colors(tiff, page);
    page->color_samples = page->colors == TIFF_CMYK                              ? 4
                          : page->colors == TIFF_RGB || page->colors == TIFF_LAB ? 3
                                                                                 : 1;
    if (!check_samples(tiff, page, err) ||
        (page->colors == TIFF_PALETTE && !read_palette(tiff, page, err)))
        return false;
    find_alpha(file, page);
    page->is_in_order = (page->colors == TIFF_GRAY || page->colors == TIFF_RGB) &&
                        page->samples == page->color_samples + page->has_alpha &&
                        !page->is_planar && !page->is_premultiplied;
    if (TIFFIsTiled(tiff))
        return find_tiles(tiff, page, err);
    find_strips(tiff, page);
    return true;
}
