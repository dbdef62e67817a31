/*
 * HEIC and AVIF, which are HEVC and AV1 images in a HEIF file.
 *
 * The file's boxes are read here, a video decoder gives each coded image as Y, Cb and Cr planes,
 * and the pixels are made here. Both codings define their samples exactly, so the result does not
 * depend on the decoder's version.
 *
 *   container.c   the file's items; track.c, if it has only a sequence
 *   picture.c     which of them make up the picture, and where each goes
 *   paint.c       decodes each image through hevc/ or av1/, and puts it there
 *   colors.c      joins the tiles' planes, and has rgb_row.c convert them with a matrix of matrix.c
 *   encode/       writes AVIF
 */
#include <math.h>

#include "codec/checks.h"
#include "codec/cicp.h"
#include "codec/heif/decoder.h"
#include "codec/heif/encode/encode.h"
#include "codec/heif/paint.h"
#include "codec/profile.h"

enum {
    /* Starting a decoder takes about as long as decoding this many pixels. */
    PIXELS_PER_START = 64 * 64,
    /* Crops, padding and alpha may make the work this many times the picture's, or the file's. */
    MAX_EXCESS = 8,
    /* Up to this many pixels or bytes are decoded whatever the picture's size. */
    ALWAYS_ALLOWED = 16 * MIB,
};

/* `brands` holds names of four letters, each followed by a space. */
static bool has_brand(struct bytes file, const char *brands)
{
    enum { SEARCHED = 256 };
    if (!BYTES_HAVE(file, 4, "ftyp"))
        return false;
    const size_t end = MIN(MIN(file.size, SEARCHED), read_be32(file.data));
    for (size_t at = 8; at + 4 <= end; at += 4)
        for (const char *brand = brands; *brand; brand += 5)
            if (memcmp(file.data + at, brand, 4) == 0)
                return true;
    return false;
}

static bool sniff_avif(struct bytes file)
{
    return has_brand(file, "avif avis ");
}

/* The last three are HEIF's generic brands, which AVIF files have too. */
static bool sniff_heic(struct bytes file)
{
    return has_brand(file, "heic heix heim heis hevc hevx mif1 mif2 msf1 ") && !sniff_avif(file);
}

static const char *title_of(struct bytes file)
{
    return sniff_avif(file) ? "AVIF" : "HEIC";
}

/* The size of all the tiles' data. Sets *is_cut, if given, when the file lacks some. */
static uint64_t coded_bytes(const struct picture *picture, bool *is_cut)
{
    uint64_t size = 0;
    for (size_t i = 0; i < picture->count; i++) {
        const struct item *image = picture->tiles[i].image;
        size += item_data_size(image, is_cut) + image->config.body.size;
    }
    return size;
}

static void describe_colors(const struct picture *picture, struct source *source)
{
    if (picture->is_gray)
        source->pixels = picture->has_alpha ? PIXEL_GRAY_ALPHA : PIXEL_GRAY;
    else
        source->pixels = picture->has_alpha ? PIXEL_RGBA : PIXEL_RGB;
    source->bit_depth = item_sample_format(picture->tiles->image).bits;

    source->is_hdr = cicp_is_hdr(picture->nclx.transfer);
    if (source->is_hdr) /* it is decoded to sRGB */
        return;
    if (source->pixels == PIXEL_GRAY && source->bit_depth > 8) {
        const struct levels range = coded_range(source->bit_depth, !picture->nclx.full_range);
        source->levels = (struct gray_levels){range.low, range.low + range.span};
    }
    profile_attach(source, picture->profile, picture->is_gray ? PROFILE_GRAY : PROFILE_RGB);
    cicp_attach_profile(source, picture->nclx.primaries, picture->nclx.transfer);
}

static bool describe(const struct picture *picture, size_t file_size, struct source *source,
                     struct error *err)
{
    const char *title = picture->container.title;
    const uint64_t pixels = (uint64_t)picture->width * picture->height;
    const uint64_t work = picture->coded_pixels + picture->count * PIXELS_PER_START;
    if (work > MAX(MAX_EXCESS * pixels, ALWAYS_ALLOWED) ||
        coded_bytes(picture, NULL) > MAX(MAX_EXCESS * file_size, ALWAYS_ALLOWED))
        return FAIL(err, STATUS_BAD_IMAGE,
                    "the %s's tiles hold many times more than its %dx%d picture needs", title,
                    picture->width, picture->height);

    source->format =
        item_coding(picture->tiles->image) == CODING_AV1 ? avif_codec.name : heic_codec.name;
    source->preferred = picture->has_alpha ? FORMAT_PNG : FORMAT_JPEG;
    source->orientation = turn_to_exif(picture->turn); /* HEIF says to ignore EXIF's own */
    source->scans = (int)MAX(lround((double)work / (double)pixels), 1);
    source->has_more_frames = container_has_more_pictures(&picture->container);
    source->decode_memory = paint_memory(picture) + picture->capacity * sizeof(struct tile) +
                            picture->container.count * sizeof(struct item);
    source->parts = picture->count;
    describe_colors(picture, source);
    return codec_set_size(source, picture->width, picture->height, err);
}

static bool probe(struct bytes file, struct source *source, struct error *err)
{
    struct picture picture;
    const bool ok = picture_read(&picture, file, title_of(file), err) &&
                    describe(&picture, file.size, source, err);
    picture_free(&picture);
    return ok;
}

static bool check_whole(const struct picture *picture, struct error *err)
{
    bool is_cut = false;
    coded_bytes(picture, &is_cut);
    return !is_cut || codec_truncated(picture->container.title, err);
}

static bool decode(struct decoding *decoding, struct error *err)
{
    struct picture picture;
    const bool ok = picture_read(&picture, decoding->file, title_of(decoding->file), err) &&
                    check_whole(&picture, err) && paint_picture(&picture, decoding, err);
    if (ok) /* the file's brand, which chose the codec, may be that of the other coding */
        decoding->library = decoder_for(picture.tiles->image)->library;
    picture_free(&picture);
    return ok;
}

static bool reads_heic(void)
{
    return hevc_decoder.decode != NULL;
}

static bool reads_avif(void)
{
    return av1_decoder.decode != NULL;
}

/* A build without CUDA has none. */
extern const struct gpu_codec heic_gpu_codec __attribute__((weak));

const struct codec heic_codec = {
    .name = "heic",
    .library = "libde265",
    .speed = {.decode_byte = 110, .decode_pixel = 10},
    .sniff = sniff_heic,
    .is_available = reads_heic,
    .probe = probe,
    .decode = decode,
    .gpu = &heic_gpu_codec,
};

const struct codec avif_codec = {
    .name = "avif",
    .library = "dav1d",
    .speed = {.decode_byte = 100, .decode_pixel = 4, .encode_pixel = 80},
    .sniff = sniff_avif,
    .is_available = reads_avif,
    .probe = probe,
    .decode = decode,
    .format = FORMAT_AVIF,
    .can_encode = avif_can_encode,
    .encode_needs = avif_encode_needs,
    .encode = avif_encode,
};
