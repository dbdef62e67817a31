#include "base/bytes.h"
#include "codec/checks.h"
#include "codec/exif.h"
#include "codec/profile.h"
#include "codec/tiff/page.h"
#include "codec/tiff/pixels.h"

/*
 * Counts our own buffer, and libtiff's copy of the compressed data. Unless the compression decodes
 * as a stream, libtiff also holds a decoded block, and for JPEG that block's coefficients.
 */
static size_t estimate_memory(const struct tiff_file *file, const struct tiff_page *page)
{
    const uint32_t rows = page->blocks == TIFF_ROWS ? page->height : page->block_height;
    const size_t block = page->block_pitch * rows * (page->is_planar ? page->samples : 1);
    const unsigned method = page->compression;
    const bool streams = method == COMPRESSION_NONE || method == COMPRESSION_LZW ||
                         method == COMPRESSION_PACKBITS || method == COMPRESSION_DEFLATE ||
                         method == COMPRESSION_ADOBE_DEFLATE;
    return MIB + tiff_buffer_size(page) + file->bytes.size + (size_t)page->block_width * 64 +
           (page->colors == TIFF_LAB ? lcms_memory_limit(0) : 0) +
           (streams && page->colors != TIFF_OTHER ? 0 : 3 * block);
}

static struct density read_density(TIFF *tiff)
{
    float x = 0, y = 0;
    TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &x);
    TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &y);
    const unsigned unit = tiff_tag16(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
    const double inches = unit == RESUNIT_INCH ? INCH : unit == RESUNIT_CENTIMETER ? CENTIMETRE : 0;
    return (struct density){x, y, inches};
}

static bool fill_source(const struct tiff_file *file, struct source *source, struct error *err)
{
    TIFF *tiff = file->tiff;
    struct tiff_page page;
    if (!codec_set_size(source, tiff_tag32(tiff, TIFFTAG_IMAGEWIDTH, 0),
                        tiff_tag32(tiff, TIFFTAG_IMAGELENGTH, 0), err) ||
        !tiff_read_page(file, &page, err))
        return false;

    const bool gray = page.colors == TIFF_GRAY || page.colors == TIFF_INVERTED_GRAY;
    const unsigned orientation = tiff_tag16(tiff, TIFFTAG_ORIENTATION, 1);
    source->pixels = gray ? (page.has_alpha ? PIXEL_GRAY_ALPHA : PIXEL_GRAY)
                          : (page.has_alpha ? PIXEL_RGBA : PIXEL_RGB);
    source->bit_depth = page.bits;
    source->has_palette = page.colors == TIFF_PALETTE;
    if (gray && (!page.has_alpha || (page.bits > 8 && !page.is_premultiplied)))
        *(page.colors == TIFF_GRAY ? &source->levels.white : &source->levels.black) =
            (1 << page.bits) - 1;
    source->orientation = orientation >= 1 && orientation <= 8 ? (int)orientation : 1;
    source->has_more_frames = tiff_has_more_pages(file->bytes);
    source->density = read_density(tiff);
    source->decode_memory = estimate_memory(file, &page);

    uint32_t size;
    void *profile;
    if (page.colors != TIFF_LAB && TIFFGetField(tiff, TIFFTAG_ICCPROFILE, &size, &profile))
        profile_attach(source, (struct bytes){profile, size},
                       gray                       ? PROFILE_GRAY
                       : page.colors == TIFF_CMYK ? PROFILE_CMYK
                                                  : PROFILE_RGB);
    return true;
}

static bool probe(struct bytes bytes, struct source *source, struct error *err)
{
    /* libtiff would report a huge size as damage, so check the size before it sees the file. */
    if (!codec_set_size(source, exif_tag_value(bytes, TIFFTAG_IMAGEWIDTH, 1),
                        exif_tag_value(bytes, TIFFTAG_IMAGELENGTH, 1), err))
        return false;
    struct tiff_file file;
    const bool ok = tiff_file_open(&file, bytes, err) && fill_source(&file, source, err);
    tiff_file_close(&file);
    return ok;
}

static bool decode(struct decoding *decoding, struct error *err)
{
    struct tiff_file file;
    struct tiff_page page;
    const bool ok = tiff_file_open(&file, decoding->file, err) &&
                    tiff_read_page(&file, &page, err) &&
                    tiff_read_pixels(&file, &page, decoding, err);
    tiff_file_close(&file);
    return ok;
}

/* Most camera RAW files are valid TIFFs, but their first page is only a preview. */
static bool is_camera_raw(struct bytes file)
{
    const bool previews_subpage =
        exif_tag_value(file, TIFFTAG_SUBFILETYPE, 0) & FILETYPE_REDUCEDIMAGE &&
        exif_tag_value(file, TIFFTAG_SUBIFD, UINT32_MAX) != UINT32_MAX;
    return previews_subpage || BYTES_HAVE(file, 4, "\x10\0\0\0CR\2") ||
           exif_tag_value(file, TIFFTAG_DNGVERSION, 0);
}

static bool sniff(struct bytes file)
{
    const bool tiff = BYTES_HAVE(file, 0, "II*\0") || BYTES_HAVE(file, 0, "MM\0*") ||
                      BYTES_HAVE(file, 0, "II+\0") || BYTES_HAVE(file, 0, "MM\0+");
    return tiff && !is_camera_raw(file);
}

const struct codec tiff_codec = {
    .name = "tiff",
    .library = "libtiff",
    .speed = {.decode_byte = 4, .decode_pixel = 8},
    .sniff = sniff,
    .probe = probe,
    .decode = decode,
};
