/*
 * Decodes a picture's tiles as if they were the frames of a video. The library's parser reads each
 * tile's headers, and calls back to have it decoded. A few tiles later it is copied to its place.
 */
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/heic/cuvid.h"
#include "base/cancel.h"
#include "base/log.h"
#include "codec/heif/hevc/units.h"

struct tiling {
    struct video *video;
    const struct picture *picture;
    const struct video_planes *planes;
    uint8_t *to;

    struct video_decoder *decoder; /* from the first sequence header on */
    size_t submitted, copied;      /* tiles */
    struct error failure;          /* of a call; damage leaves it empty */
};

/* The callbacks return 0 to stop the parser. */
static int on_sequence(void *context, CUVIDEOFORMAT *found)
{
    struct tiling *t = context;
    const struct item *image = t->picture->tiles->image;
    const struct tile_format format = {found->coded_width, found->coded_height, t->planes->bits};
    if (found->chroma_format != cudaVideoChromaFormat_420 ||
        found->bit_depth_luma_minus8 != format.bits - 8 ||
        MAX(format.width, format.height) > LARGEST_TILE_SIDE ||
        found->display_area.right < (int)image->width ||
        found->display_area.bottom < (int)image->height)
        return 0;
    if (!t->decoder)
        t->decoder = video_borrow(t->video, format, &t->failure);
    return t->decoder && !memcmp(&t->decoder->format, &format, sizeof format) ? SURFACES : 0;
}

/* With extra bits in a slice's header, codec.c has misread the slice's type. */
static int on_picture(void *context, CUVIDPICPARAMS *picture)
{
    struct tiling *t = context;
    if (!t->decoder || picture->CodecSpecific.hevc.num_extra_slice_header_bits)
        return 0;
    picture->CurrPicIdx = (int)(t->submitted % SURFACES);
    if (!CUVID_CALL(t->video, &t->failure, DecodePicture, t->decoder->handle, picture))
        return 0;
    t->submitted++;
    return 1;
}

/* Gives the parser a tile's units, each after a start code. `packet` has room for them. */
static bool submit(struct tiling *t, CUvideoparser parser, const struct item *image,
                   uint8_t *packet)
{
    struct nal_reader reader = nal_reader_for(image, item_extent(image, 0, NULL));
    uint8_t *end = packet;
    for (struct bytes unit; nal_next(&reader, &unit);) {
        if (nal_type(unit) == NAL_IGNORED)
            continue;
        if (!nal_is_well_formed(unit))
            return false;
        end = mempcpy(mempcpy(end, "\0\0\1", 3), unit.data, unit.size);
    }
    const size_t before = t->submitted;
    CUVIDSOURCEDATAPACKET data = {CUVID_PKT_ENDOFPICTURE, end - packet, packet, 0};
    return t->video->ParseVideoData(parser, &data) == CUDA_SUCCESS && t->submitted == before + 1;
}

/* `shift` is 1 for chroma, whose rows have a pair of samples for every two pixels. */
static bool copy_plane(struct tiling *t, const struct tile *tile, const uint8_t *from, size_t pitch,
                       int shift)
{
    const size_t size = sample_size(t->planes->bits), to_pitch = t->planes->pitch;
    const struct rect area = tile->area;
    uint8_t *to = t->to + shift * video_chroma_offset(t->planes);
    from += shift * pitch * t->decoder->format.height;
    return GPU_CALL(t->video->memory, &t->failure, cudaMemcpy2DAsync,
                    to + (area.y >> shift) * to_pitch + area.x * size, to_pitch,
                    from + (tile->corner.y >> shift) * pitch + tile->corner.x * size, pitch,
                    ROUND_UP(area.width, 2) * size, DIV_UP(area.height, 1 << shift),
                    cudaMemcpyDeviceToDevice, t->decoder->stream);
}

/* Mapping waits for the engine. What it could not decode may be an earlier file's pixels. */
static bool copy_oldest(struct tiling *t)
{
    const struct tile *tile = &t->picture->tiles[t->copied];
    const int surface = (int)(t->copied++ % SURFACES);
    CUvideodecoder handle = t->decoder->handle;
    CUVIDPROCPARAMS how = {.progressive_frame = 1, .output_stream = t->decoder->stream};
    CUVIDGETDECODESTATUS status = {0};
    unsigned long long address;
    unsigned pitch;
    if (!CUVID_CALL(t->video, &t->failure, MapVideoFrame64, handle, surface, &address, &pitch,
                    &how))
        return false;
    const uint8_t *from = (const uint8_t *)address; // NOLINT(performance-no-int-to-ptr)
    const bool ok = CUVID_CALL(t->video, &t->failure, GetDecodeStatus, handle, surface, &status) &&
                    status.decodeStatus == cuvidDecodeStatus_Success &&
                    copy_plane(t, tile, from, pitch, 0) && copy_plane(t, tile, from, pitch, 1);
    return CUVID_CALL(t->video, &t->failure, UnmapVideoFrame64, handle, address) && ok;
}

/* Whatever fails, it waits for all the tiles that it has submitted. */
static bool decode_tiles(struct tiling *t, CUvideoparser parser, const atomic_bool *cancelled)
{
    const struct picture *picture = t->picture;
    size_t largest = 0;
    for (size_t i = 0; i < picture->count; i++)
        largest = MAX(largest, item_data_size(picture->tiles[i].image, NULL) +
                                   picture->tiles[i].image->config.body.size);
    uint8_t *packet = malloc(largest + KIB); /* a start code may be longer than a length */

    bool ok = packet != NULL;
    for (size_t i = 0; ok && i < picture->count; i++)
        ok = !is_cancelled(cancelled) && (i < SURFACES || copy_oldest(t)) &&
             submit(t, parser, picture->tiles[i].image, packet);
    while (t->copied < t->submitted)
        ok &= copy_oldest(t);
    free(packet);
    return ok;
}

const char *video_decode(struct video *v, const struct picture *picture,
                         const struct video_planes *planes, uint8_t *to,
                         const atomic_bool *cancelled)
{
    struct tiling t = {v, picture, planes, .to = to};
    CUVIDPARSERPARAMS settings = {.CodecType = cudaVideoCodec_HEVC,
                                  .ulMaxNumDecodeSurfaces = SURFACES,
                                  .pUserData = &t,
                                  .pfnSequenceCallback = on_sequence,
                                  .pfnDecodePicture = on_picture};
    CUvideoparser parser = NULL;
    bool ok = CUVID_CALL(v, &t.failure, CreateVideoParser, &parser, &settings) &&
              decode_tiles(&t, parser, cancelled);
    if (parser)
        v->DestroyVideoParser(parser);
    if (t.decoder) {
        if (!GPU_CALL(v->memory, &t.failure, cudaStreamSynchronize, t.decoder->stream)) {
            watchdog_report_loss(v->memory->watchdog); /* it may yet write to the planes */
            ok = false;
        }
        video_return(v, t.decoder);
    }
    if (t.failure.status)
        log_warning("the video decoder has left a HEIC to the CPU: %s", t.failure.message);
    return ok ? NULL : t.failure.status ? "engine_failed" : "bad_code";
}
