/* The names in comments are those of ITU-T H.265, section 7.3.2.2 and annex E. */
#include "codec/heif/hevc/sps.h"

#include "codec/cicp.h"

enum { MAX_PICTURES = 16, MAX_PICTURE_SETS = 64, MAX_LONG_TERM_PICTURES = 32 };

/* Past its end, it reads as ones, with which every Golomb code is 0. */
struct bits {
    struct bytes bytes;
    size_t position;
};

static uint32_t get(struct bits *b, unsigned count)
{
    uint32_t value = 0;
    for (; count; count--, b->position++) {
        const size_t at = b->position / 8;
        const unsigned byte = at < b->bytes.size ? b->bytes.data[at] : 255;
        value = value << 1 | (byte >> (7 - b->position % 8) & 1);
    }
    return value;
}

static void skip(struct bits *b, unsigned count)
{
    b->position += count;
}

/* An exponential Golomb code, ue(v). */
static uint32_t get_golomb(struct bits *b)
{
    for (unsigned zeros = 0; zeros < 32; zeros++)
        if (get(b, 1))
            return (1u << zeros) - 1 + get(b, zeros);
    return UINT32_MAX;
}

static unsigned get_up_to(struct bits *b, unsigned limit)
{
    const uint32_t value = get_golomb(b);
    return MIN(value, limit);
}

static void skip_golombs(struct bits *b, unsigned count)
{
    while (count--)
        get_golomb(b);
}

static void skip_profile_tier_level(struct bits *b, unsigned sub_layers)
{
    enum { PROFILE_BITS = 88, LEVEL_BITS = 8 };
    skip(b, PROFILE_BITS + LEVEL_BITS);
    unsigned optional = 0;
    for (unsigned i = 0; i < sub_layers; i++) {
        optional += get(b, 1) * PROFILE_BITS;
        optional += get(b, 1) * LEVEL_BITS;
    }
    skip(b, (sub_layers ? 2 * (8 - sub_layers) : 0) + optional);
}

/* Returns whether the picture is grey. */
static bool read_format(struct bits *b, struct sps *sps)
{
    const uint32_t chroma_format = get_golomb(b);
    sps->is_420 = chroma_format == 1;
    sps->has_separate_planes = chroma_format == 3 && get(b, 1);
    sps->width = get_golomb(b);
    sps->height = get_golomb(b);
    for (int axis = get(b, 1) ? 2 : 0; axis; axis--) { /* conformance_window_flag */
        sps->crops_top_left |= get_golomb(b) > 0;
        get_golomb(b);
    }
    sps->bits = 8 + (int)get_up_to(b, 8);
    const int chroma_bits = 8 + (int)get_up_to(b, 8);
    sps->chroma_bits = chroma_format ? chroma_bits : sps->bits;
    return !chroma_format;
}

static void skip_scaling_lists(struct bits *b)
{
    static const struct {
        unsigned lists, numbers;
    } sizes[] = {{6, 16}, {6, 64}, {6, 1 + 64}, {2, 1 + 64}};
    for (size_t size = 0; size < COUNT_OF(sizes); size++)
        for (unsigned list = 0; list < sizes[size].lists; list++)
            skip_golombs(b, get(b, 1) ? sizes[size].numbers : 1);
}

static void skip_coding_tools(struct bits *b)
{
    skip_golombs(b, 6); /* the sizes of blocks */
    const bool scaling_list_enabled = get(b, 1);
    if (scaling_list_enabled && get(b, 1))
        skip_scaling_lists(b);
    skip(b, 2);      /* amp_enabled_flag, sample_adaptive_offset_enabled_flag */
    if (get(b, 1)) { /* pcm_enabled_flag */
        skip(b, 8);
        skip_golombs(b, 2);
        skip(b, 1);
    }
}

/* st_ref_pic_set(). Returns the number of its pictures; `before` is that of the set before it. */
static unsigned skip_picture_set(struct bits *b, bool is_first, unsigned before)
{
    unsigned count = 0;
    if (!is_first && get(b, 1)) { /* inter_ref_pic_set_prediction_flag */
        skip(b, 1);
        get_golomb(b);
        for (unsigned i = 0; i <= before; i++)
            count += get(b, 1) ? 1 : get(b, 1); /* used_by_curr_pic_flag, use_delta_flag */
        return count;
    }
    count = get_up_to(b, MAX_PICTURES);
    count += get_up_to(b, MAX_PICTURES);
    for (unsigned i = 0; i < count; i++) {
        get_golomb(b);
        skip(b, 1);
    }
    return count;
}

static void read_vui(struct bits *b, struct nclx *nclx)
{
    enum { EXTENDED_SAR = 255 };
    if (get(b, 1) && get(b, 8) == EXTENDED_SAR)
        skip(b, 32);
    skip(b, get(b, 1)); /* overscan */
    if (!get(b, 1))     /* video_signal_type_present_flag */
        return;
    skip(b, 3); /* video_format */
    nclx->full_range = get(b, 1);
    if (get(b, 1)) { /* colour_description_present_flag */
        nclx->primaries = get(b, 8);
        nclx->transfer = get(b, 8);
        nclx->matrix = get(b, 8);
    }
}

struct sps sps_read(struct bytes unit)
{
    /* Drop the header, and the 3 that follows each pair of zero bytes. A real SPS fits. */
    uint8_t payload[4096];
    struct bits b = {.bytes.data = payload};
    for (size_t i = 2; i < MIN(unit.size, sizeof payload); i++)
        if (i < 4 || !BYTES_HAVE(unit, i - 2, "\0\0\3"))
            payload[b.bytes.size++] = unit.data[i];

    struct sps sps = {0};
    skip(&b, 4); /* sps_video_parameter_set_id */
    const unsigned sub_layers = get(&b, 3);
    skip(&b, 1); /* sps_temporal_id_nesting_flag */
    skip_profile_tier_level(&b, sub_layers);
    get_golomb(&b); /* sps_seq_parameter_set_id */
    const bool is_gray = read_format(&b, &sps);

    const unsigned order_bits = 4 + get_up_to(&b, 12);
    for (unsigned left = get(&b, 1) ? sub_layers + 1 : 1; left; left--) {
        const unsigned buffered = 1 + get_up_to(&b, MAX_PICTURES);
        sps.max_references = MAX(sps.max_references, buffered);
        skip_golombs(&b, 2);
    }
    skip_coding_tools(&b);

    /* A set that is predicted from another may have one picture more. */
    const unsigned sets = get_up_to(&b, MAX_PICTURE_SETS);
    sps.max_references += sets;
    for (unsigned i = 0, pictures = 0; i < sets; i++)
        pictures = skip_picture_set(&b, i == 0, pictures);
    if (get(&b, 1)) /* long_term_ref_pics_present_flag */
        skip(&b, get_up_to(&b, MAX_LONG_TERM_PICTURES) * (order_bits + 1));
    skip(&b, 2); /* sps_temporal_mvp_enabled_flag, strong_intra_smoothing_enabled_flag */

    /* Where the range is not given, other readers take colour as limited and grey as full. */
    sps.nclx = (struct nclx){true, CICP_UNSPECIFIED, CICP_UNSPECIFIED, CICP_UNSPECIFIED, is_gray};
    if (get(&b, 1)) /* vui_parameters_present_flag */
        read_vui(&b, &sps.nclx);
    return sps;
}
