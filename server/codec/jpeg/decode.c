#include "codec/jpeg/decode.h"

#include <string.h>

#include "codec/jpeg/baseline.h"
#include "codec/jpeg/errors.h"
#include "codec/jpeg/huffman.h"
#include "codec/jpeg/last_mcu.h"
#include "codec/jpeg/markers.h"
#include "codec/jpeg/progressive.h"
#include "codec/profile.h"

enum {
    /* Each scan is a pass over the whole image, so a small file of many scans can take minutes. */
    MAX_SCANS = 200,
    ROWS_AT_ONCE = 2 * DCTSIZE,
};

struct reader {
    struct jpeg_decompress_struct info; /* first, so that callbacks can cast to this struct */
    struct jpeg_error_handler handler;
    struct jpeg_progress_mgr progress;
    struct mcu_countdown countdown;
    struct rgb_converter converter;
    const atomic_bool *cancelled;
};

static void check_scan_count(struct reader *r, size_t count)
{
    if (count <= MAX_SCANS)
        return;
    error_set(r->handler.err, STATUS_BAD_IMAGE, "the JPEG has more than %d scans", MAX_SCANS);
    longjmp(r->handler.jump, 1);
}

/*
 * libjpeg calls this between bands of rows. It checks the number of scans again, because libjpeg
 * might find markers that the probe did not.
 */
static void check_progress(j_common_ptr common)
{
    struct reader *r = (struct reader *)common;
    if (is_cancelled(r->cancelled))
        longjmp(r->handler.jump, 1);
    check_scan_count(r, r->info.input_scan_number);
    jpeg_forgive_last_mcu(&r->info, &r->countdown);
}

static void read_header(struct reader *r, struct bytes file)
{
    jpeg_create_decompress(&r->info);
    r->progress.progress_monitor = check_progress;
    r->info.progress = &r->progress;
    jpeg_mem_src(&r->info, file.data, file.size);
    jpeg_read_header(&r->info, TRUE);
}

static bool is_cmyk(const struct jpeg_decompress_struct *info)
{
    return info->num_components == 4;
}

static size_t estimate_memory(struct jpeg_decompress_struct *info)
{
    /* libjpeg holds a few rows of blocks. With several scans, it also holds every coefficient. */
    size_t size = 96 * KIB + (size_t)info->image_width * info->num_components * 64;
    for (int i = 0; jpeg_has_multiple_scans(info) && i < info->num_components; i++) {
        const jpeg_component_info *c = &info->comp_info[i];
        size += (size_t)(c->width_in_blocks + MAX_SAMP_FACTOR) *
                (c->height_in_blocks + MAX_SAMP_FACTOR) * sizeof(JBLOCK);
    }
    return size;
}

/* Tells the plan what libjpeg can give in place of full-size RGB. */
static void list_shortcuts(const struct jpeg_decompress_struct *info, struct source *source)
{
    const jpeg_component_info *c = info->comp_info;
    bool same_sampling = true, common_sampling = c[0].h_samp_factor <= 2 && c[0].v_samp_factor <= 2;
    for (int i = 1; i < info->num_components; i++) {
        same_sampling &=
            c[i].h_samp_factor == c[0].h_samp_factor && c[i].v_samp_factor == c[0].v_samp_factor;
        common_sampling &= c[i].h_samp_factor == 1 && c[i].v_samp_factor == 1;
    }
    source->can_give_luma = info->jpeg_color_space == JCS_YCbCr;
    if (source->can_give_luma && common_sampling) {
        source->chroma_x = c[0].h_samp_factor;
        source->chroma_y = c[0].v_samp_factor;
    }
    /* The plan chooses the shrink from the subsampling, and knows no rare kinds such as 4:1:1. */
    source->can_shrink = same_sampling || source->chroma_x;
}

/*
 * An interrupted download may leave a file that ends in zeros. Zeros are valid Huffman codes, so
 * they would decode without an error. Cutting them off lets the decoder see that the file is
 * truncated. The count leaves at least 64 of them, because a complete scan may end in a few.
 */
static size_t count_trailing_zeros(struct bytes file)
{
    static const uint8_t zeros[128];
    size_t size = file.size;
    while (size > sizeof zeros && !memcmp(file.data + size - sizeof zeros, zeros, sizeof zeros))
        size -= sizeof zeros / 2;
    return file.size - size;
}

static struct density jfif_density(const struct jpeg_decompress_struct *info)
{
    const double unit = info->density_unit == 1 ? INCH : info->density_unit == 2 ? CENTIMETRE : 0;
    return (struct density){info->X_density, info->Y_density, unit};
}

static bool probe(struct reader *r, struct bytes file, struct source *source)
{
    struct jpeg_decompress_struct *info = &r->info;
    if (setjmp(r->handler.jump))
        return false;
    read_header(r, file);
    if (info->data_precision != 8 || info->jpeg_color_space == JCS_UNKNOWN)
        return FAIL(r->handler.err, STATUS_UNSUPPORTED_FORMAT,
                    "a JPEG of %d channels of %d bits is not supported: send 8-bit grey, colour "
                    "or CMYK",
                    info->num_components, info->data_precision);
    const size_t scans = jpeg_has_multiple_scans(info) ? jpeg_count_scans(file) : 1;
    check_scan_count(r, scans);

    const bool gray = info->num_components == 1;
    source->width = (int)info->image_width;
    source->height = (int)info->image_height;
    source->pixels = gray ? PIXEL_GRAY : PIXEL_RGB;
    source->scans = (int)scans;
    source->density = jfif_density(info);
    source->decode_memory = estimate_memory(info);
    source->trailing_zeros = count_trailing_zeros(file);
    list_shortcuts(info, source);
    jpeg_read_metadata(file, source,
                       gray            ? PROFILE_GRAY
                       : is_cmyk(info) ? PROFILE_CMYK
                                       : PROFILE_RGB);
    return true;
}

/* libjpeg ignores a DNL marker, so it takes a file that relies on one for a damaged file. */
static void explain_late_height(const struct reader *r, struct bytes file)
{
    const unsigned height = r->info.image_width ? jpeg_late_height(file) : 0;
    if (height && height != r->info.image_height)
        error_set(r->handler.err, STATUS_UNSUPPORTED_FORMAT,
                  "a JPEG whose height follows its pixel data, in a DNL marker, is not supported: "
                  "save it with the height in its header");
}

/* Every JPEG's headers have zero bytes, and curl -d leaves those out, with the line ends. */
static void explain_lost_zeros(struct bytes file, struct error *err)
{
    if (file.size >= 64 && !memchr(file.data, 0, file.size))
        error_set(err, STATUS_BAD_IMAGE,
                  "the JPEG has lost its zero bytes: curl needs --data-binary, not -d");
}

bool jpeg_probe(struct bytes file, struct source *source, struct error *err)
{
    struct reader r = {0};
    r.info.err = jpeg_error_handler_init(&r.handler, err);
    const bool ok = probe(&r, file, source);
    if (!ok) {
        explain_late_height(&r, file);
        explain_lost_zeros(file, err);
    }
    jpeg_destroy_decompress(&r.info);
    return ok;
}

static void read_rows(struct jpeg_decompress_struct *info, const struct view *view)
{
    while (info->output_scanline < info->output_height) {
        const JDIMENSION count = MIN(ROWS_AT_ONCE, info->output_height - info->output_scanline);
        JSAMPROW rows[ROWS_AT_ONCE];
        for (JDIMENSION i = 0; i < count; i++)
            rows[i] = view_row(view, 0, info->output_scanline + i);
        jpeg_read_scanlines(info, rows, count);
    }
}

static void read_cmyk(struct reader *r, const struct decoding *d)
{
    struct jpeg_decompress_struct *info = &r->info;
    JSAMPARRAY row =
        info->mem->alloc_sarray((j_common_ptr)info, JPOOL_IMAGE, info->output_width * 4, 1);
    if (!rgb_converter_open_cmyk(&r->converter, d->source, d->decode->to_srgb, true,
                                 r->handler.err))
        longjmp(r->handler.jump, 1);
    for (JDIMENSION y = 0; y < info->output_height; y++) {
        jpeg_read_scanlines(info, row, 1);
        rgb_convert(&r->converter, row[0], view_row(&d->view, 0, y), info->output_width);
    }
}

static void read_planes(struct jpeg_decompress_struct *info, const struct view *view)
{
    JSAMPROW rows[3][ROWS_AT_ONCE];
    JSAMPARRAY planes[3] = {rows[0], rows[1], rows[2]};
    for (size_t band = 0; info->output_scanline < info->output_height; band++) {
        for (int p = 0; p < 3; p++) {
            const jpeg_component_info *c = &info->comp_info[p];
            const int count = c->v_samp_factor * BLOCK_SIDE(c);
            for (int i = 0; i < count; i++)
                rows[p][i] = view_row(view, p, band * count + i);
        }
        jpeg_read_raw_data(info, planes, ROWS_AT_ONCE);
    }
}

/* The plan predicts libjpeg's output sizes. A version that differed would overrun the buffer. */
static bool matches_layout(const struct jpeg_decompress_struct *info, const struct layout *layout)
{
    bool fits =
        (int)info->output_width == layout->width && (int)info->output_height == layout->height;
    for (int p = 0; info->raw_data_out && p < 3; p++)
        fits &= info->comp_info[p].downsampled_width == layout->planes[p].row_bytes &&
                info->comp_info[p].downsampled_height == layout->planes[p].rows;
    return fits;
}

/*
 * A file that lacks only its EOI marker is accepted. But libjpeg gives the same single warning for
 * a file that was cut between two scans, so this checks that every coefficient has arrived.
 */
static bool is_complete(const struct reader *r)
{
    const struct jpeg_decompress_struct *info = &r->info;
    /* The arithmetic decoder continues with zeros and does not warn, so assume a truncation. */
    if (r->handler.hit_eof && info->arith_code)
        return false;
    for (int c = 0; c < info->num_components; c++) {
        if (!info->comp_info[c].quant_table) /* set by the component's first scan */
            return false;
        for (int k = 0; r->handler.hit_eof && info->progressive_mode && k < DCTSIZE2; k++)
            if (info->coef_bits[c][k] != 0)
                return false;
    }
    return true;
}

/* Chooses the Huffman decoder, as those of huffman.h do. */
typedef void starter(j_decompress_ptr info, const struct decoding *d,
                     const struct jpeg_header *header);

static void start_libjpeg(j_decompress_ptr info, const struct decoding *d,
                          const struct jpeg_header *header)
{
    (void)d, (void)header;
    jpeg_start_decompress(info);
}

static bool decode(struct reader *r, const struct decoding *d, starter *start,
                   const struct jpeg_header *header)
{
    struct jpeg_decompress_struct *info = &r->info;
    const struct layout *layout = &d->view.layout;
    if (setjmp(r->handler.jump))
        return false;
    read_header(r, d->file);

    info->scale_num = 1;
    info->scale_denom = d->decode->shrink;
    info->raw_data_out = layout->format == PIXEL_YCBCR;
    info->out_color_space = is_cmyk(info)                  ? JCS_CMYK
                            : layout->format == PIXEL_GRAY ? JCS_GRAYSCALE
                                                           : JCS_RGB;
    start(info, d, header);
    if (!matches_layout(info, layout))
        return FAIL(r->handler.err, STATUS_INTERNAL,
                    "libjpeg's output size differs from the plan's");

    if (info->raw_data_out)
        read_planes(info, &d->view);
    else if (is_cmyk(info))
        read_cmyk(r, d);
    else
        read_rows(info, &d->view);

    /* jpeg_finish_decompress() is not called, so that damage after the last pixel is ignored. */
    return is_complete(r) ||
           FAIL(r->handler.err, STATUS_BAD_IMAGE, "the JPEG is truncated: scans are missing");
}

static bool try_decode(struct decoding *d, starter *start, const struct jpeg_header *header,
                       struct error *err)
{
    struct reader r = {.cancelled = d->cancelled};
    r.info.err = jpeg_error_handler_init(&r.handler, err);
    const bool ok = decode(&r, d, start, header);
    if (!ok)
        explain_late_height(&r, d->file);
    d->pixels_missing = r.handler.lacks_data;
    rgb_converter_close(&r.converter);
    jpeg_destroy_decompress(&r.info);
    return ok;
}

void jpeg_describe_decoder(FILE *out)
{
    const int version = LIBJPEG_TURBO_VERSION_NUMBER;
    fprintf(out, "  JPEG: built with libjpeg-turbo %d.%d.%d; most files use %s Huffman decoder\n",
            version / 1000000, version / 1000 % 1000, version % 1000,
            JPEG_HAS_OWN_HUFFMAN ? "pinpix's" : "libjpeg's");
}

bool jpeg_decode_with_libjpeg(struct decoding *decoding, struct error *err)
{
    return try_decode(decoding, start_libjpeg, NULL, err);
}

size_t jpeg_decode_work(struct bytes file, const struct source *source, const struct decode *decode)
{
    (void)decode;
    const bool may_use_own = JPEG_HAS_OWN_HUFFMAN && source->scans > 1;
    return may_use_own ? jpeg_progressive_work_size(file.size, source) : 0;
}

bool jpeg_decode(struct decoding *d, struct error *err)
{
#if JPEG_HAS_OWN_HUFFMAN
    struct jpeg_header header;
    struct error ignored;
    if (d->source->scans == 1
            ? jpeg_read_baseline_header(d->file, d->source, &header) &&
                  try_decode(d, jpeg_start_baseline, &header, &ignored)
            : d->work && jpeg_read_progressive_header(d->file, d->source, &header) &&
                  try_decode(d, jpeg_start_progressive, &header, &ignored))
        return true;
#endif
    return jpeg_decode_with_libjpeg(d, err);
}
