/*
 * Decodes HEVC with libde265. It gets no worker thread: with one, it misses some damage.
 *
 * It limits nothing and hides most errors, so each unit is checked before it gets it, and each
 * warning about a slice counts as an error.
 */
#include <libde265/de265.h>
#include <pthread.h>

#include "codec/heif/container.h"
#include "codec/heif/decoder.h"
#include "codec/heif/hevc/gaps.h"
#include "codec/heif/hevc/sps.h"
#include "codec/heif/hevc/units.h"

enum {
    /* The first slice is among this many units. */
    MAX_HEADER_UNITS = 32,
    /* libde265 fills a table of the picture's size for each picture parameter set. */
    MAX_PARAMETER_SETS = 12,
};

/* What the first extent of an image shows, from which its memory is booked. */
struct header {
    struct bytes sps; /* may be empty */
    bool is_idr;      /* the picture is of a type that can name no other picture */
};

static bool is_idr(unsigned type)
{
    return type == NAL_IDR || type == NAL_IDR_ALONE;
}

static struct header read_header(const struct item *item)
{
    struct header header = {0};
    struct nal_reader reader = nal_reader_for(item, item_extent(item, 0, NULL));
    struct bytes unit;
    for (int i = 0; i < MAX_HEADER_UNITS && nal_next(&reader, &unit); i++) {
        const unsigned type = nal_type(unit);
        if (type == NAL_SPS)
            header.sps = unit;
        if (type < NAL_VPS) {
            header.is_idr = is_idr(type);
            break;
        }
    }
    return header;
}

static struct nclx read_colors(const struct item *item)
{
    const struct bytes sps = read_header(item).sps;
    return sps.size ? sps_read(sps).nclx : (struct nclx){0};
}

/*
 * A picture has three planes, and two bytes a pixel of tables. libde265 makes up each other picture
 * that a slice names. Its filter copies a plane, and its parameter sets take under three bytes a
 * pixel. It copies the data, and lists the places of the escaped bytes in that.
 */
static size_t memory(const struct item *item)
{
    const struct header header = read_header(item);
    const size_t pictures = header.is_idr ? 1 : 1 + sps_read(header.sps).max_references;
    const size_t sample = sample_size(item_sample_format(item).bits);
    const size_t data = item->config.body.size + item_data_size(item, NULL);
    return 4 * MIB + decoder_max_pixels(item) * (pictures * (3 * sample + 2) + sample + 3) +
           5 * data;
}

static bool check_sps(const struct image_job *job, struct bytes unit, struct error *err)
{
    const struct sps sps = sps_read(unit);
    if (!decoder_check_claim(job, sps.width, sps.height, sps.bits, err))
        return false;
    if (sps.chroma_bits != sps.bits)
        return FAIL_UNSUPPORTED(err, job->title, "luma and chroma of different depths");
    if (sps.has_separate_planes)
        return FAIL_UNSUPPORTED(err, job->title, "separately coded colour planes");
    /* libde265 takes the window's offset in bytes, where it is given in samples. */
    if (sps.crops_top_left && sps.bits > 8)
        return FAIL_UNSUPPORTED(err, job->title,
                                "over 8 bits and a conformance window that crops the top or left");
    return true;
}

/* Decodes all that it has been given, but stops at a finished picture. */
static bool run(de265_decoder_context *context)
{
    de265_error error = DE265_OK;
    for (int more = 1; more && !error && !de265_peek_next_picture(context);)
        error = de265_decode(context, &more);
    return !error || error == DE265_ERROR_WAITING_FOR_INPUT_DATA;
}

/* Entry points serve only threads, and libde265 miscounts them where bytes are escaped. */
static bool take_warnings(de265_decoder_context *context)
{
    bool has_any = false;
    for (de265_error warning; (warning = de265_get_warning(context));)
        has_any |= warning != DE265_WARNING_INCORRECT_ENTRY_POINT_OFFSET;
    return has_any;
}

/* de265_push_NAL() is not used: its time grows with the square of the number of escaped bytes. */
static bool feed(de265_decoder_context *context, struct bytes unit)
{
    if (unit.size > INT32_MAX / 2 || !nal_is_well_formed(unit) ||
        de265_push_data(context, "\0\0\1", 3, 0, NULL) ||
        de265_push_data(context, unit.data, (int)unit.size, 0, NULL))
        return false;
    de265_push_end_of_NAL(context);
    const bool ok = run(context), has_warnings = take_warnings(context);
    return ok && !(has_warnings && nal_type(unit) < NAL_VPS);
}

/* Decodes the first picture, which de265_peek_next_picture() then gives. */
static bool decode_picture(de265_decoder_context *context, const struct image_job *job,
                           struct error *err)
{
    const struct header header = read_header(job->item);
    if (!header.sps.size)
        return FAIL_DAMAGED(err, job->title, "an image lacks its sequence parameter set");
    if (!check_sps(job, header.sps, err))
        return false;

    struct nal_reader reader = nal_reader_for(job->item, job->data);
    unsigned slices = 0, sets = 0;
    for (struct bytes unit; nal_next(&reader, &unit);) {
        const unsigned type = nal_type(unit);
        if (reader.data.overran || is_cancelled(job->cancelled))
            return decoder_fail(job, err);
        if (type == NAL_SPS && !bytes_equal(unit, header.sps))
            return FAIL_UNSUPPORTED(err, job->title, "several sequence parameter sets in an image");
        if (type >= NAL_VPS && type <= NAL_PPS && ++sets > MAX_PARAMETER_SETS)
            return FAIL_DAMAGED(err, job->title, "an image has over %d parameter sets",
                                MAX_PARAMETER_SETS);
        if (type < NAL_VPS) {
            const bool starts_picture = unit.data[2] >> 7;
            if (starts_picture && slices)
                break;
            if (++slices > job->max_slices)
                return FAIL_DAMAGED(err, job->title, "an image has over %u slices",
                                    job->max_slices);
        }
        if (type != NAL_IGNORED && !feed(context, unit))
            return decoder_fail(job, err);
    }
    de265_flush_data(context);
    return (run(context) && !take_warnings(context) && de265_peek_next_picture(context)) ||
           decoder_fail(job, err);
}

static struct planes planes_of(const struct de265_image *image)
{
    const enum de265_chroma chroma = de265_get_chroma_format(image);
    struct planes planes = {
        .width = de265_get_image_width(image, 0),
        .height = de265_get_image_height(image, 0),
        .x_shift = chroma == de265_chroma_420 || chroma == de265_chroma_422,
        .y_shift = chroma == de265_chroma_420,
        .bits = de265_get_bits_per_pixel(image, 0),
    };
    for (int i = 0; i < (chroma == de265_chroma_mono ? 1 : 3); i++) {
        int pitch;
        planes.data[i] = de265_get_image_plane(image, i, &pitch);
        planes.pitch[i] = pitch;
    }
    return planes;
}

/* Without this, libde265 computes its tables again for each decoder. */
static void keep_tables(void)
{
    de265_init();
}

static bool fail_gap(const struct image_job *job, struct error *err)
{
    return FAIL_DAMAGED(err, job->title, "a slice of an image is missing");
}

static bool run_trial(const struct image_job *job, struct error *err)
{
    de265_decoder_context *context = de265_new_decoder();
    if (!context)
        return FAIL(err, STATUS_INTERNAL, "out of memory");
    struct planes marked = {0};
    gaps_prepare_trial(context, &marked);
    const bool ok =
        decode_picture(context, job, err) && (!gaps_in_trial(&marked) || fail_gap(job, err));
    de265_free_decoder(context);
    return ok;
}

static bool decode(const struct image_job *job, struct decoded_image *image, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, keep_tables);
    if (!job->is_ycbcr && !run_trial(job, err))
        return false;

    de265_decoder_context *context = image->owner = de265_new_decoder();
    if (!context)
        return FAIL(err, STATUS_INTERNAL, "out of memory");
    if (!decode_picture(context, job, err))
        return false;
    image->planes = planes_of(de265_peek_next_picture(context));
    struct planes shown = image->planes; /* an encoder may have padded the rest with zeros */
    shown.width = MIN(shown.width, job->shown_end.x);
    shown.height = MIN(shown.height, job->shown_end.y);
    const bool has_gaps = job->is_ycbcr && shown.data[1] && gaps_in_ycbcr(&shown);
    return !has_gaps || fail_gap(job, err);
}

static void release(void *owner)
{
    de265_free_decoder(owner);
}

const struct decoder hevc_decoder = {"libde265", read_colors, memory, decode, release};
