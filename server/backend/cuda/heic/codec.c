/*
 * Which HEICs the GPU takes, and how. The file is unpacked by the video decoder, while a worker
 * feeds it and waits. A kernel then makes RGB of the planes.
 */
#include "backend/backend.h"
#include "backend/cuda/heic/item.h"
#include "backend/cuda/heic/video.h"
#include "backend/cuda/launcher.h"
#include "base/bytes.h"
#include "codec/cicp.h"
#include "codec/heif/decoder.h"
#include "codec/heif/hevc/sps.h"
#include "codec/heif/hevc/units.h"
#include "codec/heif/matrix.h"
#include "codec/matrix_profile.h"

/* What a worker waits for one file, for each of its tiles, and for a million pixels. */
#define FILE_MS 1.5
#define TILE_MS 0.1
#define MEGAPIXEL_MS 0.5

enum {
    PARAMETER_SETS = 3, /* the video's, the sequence's and the picture's */
    MOST_TILES = 1024,  /* which bounds the time for which a file has a decoder */
};

struct heic_header {
    struct video_planes planes;
    struct ycbcr_matrix matrix;
};

/* The first of a picture that names no other, of the type that predicts only from itself. */
static bool is_intra_slice(struct bytes unit)
{
    enum { FIRST_INTRA_TYPE = 16, LAST_INTRA_TYPE = 21 };
    /* The bits are: first slice; any; parameter set 0, as 1; slice type 2, as 011. */
    return nal_type(unit) >= FIRST_INTRA_TYPE && nal_type(unit) <= LAST_INTRA_TYPE &&
           (unit.data[2] & 0xbc) == 0xac;
}

static bool suits_engine(struct sps sps, const struct item *image, int bits)
{
    return (bits == 8 || bits == 10) && sps.bits == bits && sps.chroma_bits == bits && sps.is_420 &&
           !sps.crops_top_left && MIN(sps.width, sps.height) >= LEAST_TILE_SIDE &&
           MAX(sps.width, sps.height) <= LARGEST_TILE_SIDE &&
           sps.width <= image->width + MAX_PADDING && sps.height <= image->height + MAX_PADDING;
}

/*
 * A tile must be as phones write it: one of each parameter set, and then one intra slice, which
 * cannot refer to what the decoder has kept of another picture. If that slice does not cover the
 * tile, the engine reports an error. The first tile fills `sets`, and the others must have the
 * same.
 */
static bool is_plain(const struct item *image, struct bytes sets[PARAMETER_SETS])
{
    bool is_cut = false;
    const struct bytes data = item_extent(image, 0, &is_cut);
    if (item_coding(image) != CODING_HEVC || is_cut || image->location.count != 1 ||
        data.size < 4 || BYTES_HAVE(data, data.size - 4, "\0\0\0\0"))
        return false;

    struct nal_reader reader = nal_reader_for(image, data);
    unsigned found = 0;
    for (struct bytes unit; nal_next(&reader, &unit);) {
        const unsigned type = nal_type(unit);
        if (type == NAL_IGNORED)
            continue;
        if (found < PARAMETER_SETS && !sets[found].size)
            sets[found] = unit;
        if (found < PARAMETER_SETS ? type != NAL_VPS + found || !bytes_equal(unit, sets[found])
                                   : !is_intra_slice(unit))
            return false;
        found++;
    }
    return found == PARAMETER_SETS + 1 && !reader.data.overran;
}

static bool describe(const struct picture *picture, struct gpu_source *found)
{
    const struct item *first = picture->tiles->image;
    const int bits = found->source->bit_depth;
    if (found->source->pixels != PIXEL_RGB || cicp_is_hdr(picture->nclx.transfer) ||
        picture->count > MOST_TILES)
        return false;

    struct bytes sets[PARAMETER_SETS] = {0};
    size_t coded_size = 0; /* tiles may share their data */
    for (const struct tile *t = picture->tiles; t < picture->tiles + picture->count; t++) {
        coded_size += item_data_size(t->image, NULL);
        if ((t->area.x | t->area.y | t->corner.x | t->corner.y) % 2 ||
            t->image->width != first->width || t->image->height != first->height ||
            !is_plain(t->image, sets))
            return false;
    }
    if (coded_size > found->file.size + MIB ||
        !suits_engine(sps_read(sets[NAL_SPS - NAL_VPS]), first, bits))
        return false;

    struct heic_header *header = found->header;
    const size_t pitch = ROUND_UP(picture->width * sample_size(bits), 256);
    *header = (struct heic_header){{picture->width, picture->height, bits, pitch},
                                   matrix_for(picture->nclx, bits)};
    found->data = found->file;
    found->pixels = (uint64_t)picture->width * picture->height;
    found->unpacked_size = video_chroma_offset(&header->planes) / 2 * 3;
    found->unpacks_on_device = true;
    found->unpack_ms = FILE_MS + TILE_MS * (double)picture->count +
                       MEGAPIXEL_MS * (double)picture->coded_pixels / 1e6;
    return header->matrix.kind == YCBCR_MIXED;
}

static const char *read_header(struct gpu_source *found)
{
    struct picture picture;
    struct error ignored;
    const bool ok =
        picture_read(&picture, found->file, "HEIC", &ignored) && describe(&picture, found);
    picture_free(&picture);
    return ok ? NULL : "other_kind";
}

static const char *unpack(const struct gpu_source *source, uint8_t *to, uint8_t *work,
                          const atomic_bool *cancelled)
{
    (void)work;
    const struct heic_header *header = source->header;
    struct backend *backend = (struct backend *)source->backend;
    const char *fallback = "engine_failed";
    struct picture picture;
    struct watched_call call;
    struct error ignored;
    if (picture_read(&picture, source->file, "HEIC", &ignored) &&
        watchdog_enter(&backend->watchdog, &call, &ignored)) {
        fallback = video_decode(backend->video, &picture, &header->planes, to, cancelled);
        watchdog_leave(&backend->watchdog, &call);
    }
    picture_free(&picture);
    return fallback;
}

static struct device_needs needs(const struct operation *op)
{
    const struct decode *decode = &op->plan->decode;
    return (struct device_needs){.tables = decode->to_srgb ? sizeof(struct srgb_tables) : 0,
                                 .read = {0, op->gpu_source->unpacked_size},
                                 .written = {decode->layout.planes[0].offset, decode->layout.size},
                                 .input_at = ANYWHERE,
                                 .output_at = ANYWHERE};
}

static bool prepare(struct operation *op, uint8_t *tables, struct error *err)
{
    (void)err;
    if (op->plan->decode.to_srgb)
        srgb_tables_write(tables, op->source->matrix_profile, srgb_curve());
    return true;
}

static void write_item(const struct operation *op, unsigned index,
                       const struct device_addresses *memory, void *item)
{
    (void)index;
    const struct heic_header *header = op->gpu_source->header;
    const struct decode *decode = &op->plan->decode;
    *(struct heic_item *)item = (struct heic_item){
        .luma = memory->input,
        .chroma = memory->input + video_chroma_offset(&header->planes),
        .pitch = header->planes.pitch,
        .width = header->planes.width,
        .height = header->planes.height,
        .bits = header->planes.bits,
        .matrix = header->matrix,
        .srgb = decode->to_srgb ? (const struct srgb_tables *)memory->tables : NULL,
        .pixels = memory->output + decode->layout.planes[0].offset,
        .pixel_pitch = decode->layout.planes[0].pitch,
    };
}

static cudaError_t launch(const void *host, void *device, unsigned count,
                          const struct launch_context *context)
{
    return launch_heic_pixels(host, device, count, context);
}

static void finish(struct operation *op, const void *item, struct byte_range *written)
{
    (void)written;
    op->stats.fallback = ((const struct heic_item *)item)->has_zeros ? "out_of_range" : NULL;
}

static const struct launcher launcher = {.name = "launch_heic_pixels",
                                         .stage = STAGE_DECODE,
                                         .item_size = sizeof(struct heic_item),
                                         .needs = needs,
                                         .prepare = prepare,
                                         .write_item = write_item,
                                         .launch = launch,
                                         .finish = finish,
                                         .load = load_heic_kernels};

const struct gpu_codec heic_gpu_codec = {.name = "nvdec",
                                         .header_size = sizeof(struct heic_header),
                                         .read_header = read_header,
                                         .unpack = unpack,
                                         .decoder = &launcher};
