#include "image/plan_depth.h"

#include "image/colors.h"

static bool has_levels(const struct source *source)
{
    return source->levels.black != source->levels.white;
}

/* Whether its decoder can give PIXEL_GRAY16. */
static bool has_words(const struct source *source)
{
    return has_levels(source) && source->bit_depth > 8;
}

static bool is_plain_gray(const struct source *source)
{
    return format_is_gray(source->pixels) && !format_has_alpha(source->pixels) && !source->is_hdr;
}

static const char *kind_of(const struct source *source)
{
    if (!format_is_gray(source->pixels))
        return "colour";
    return format_has_alpha(source->pixels) ? "grey with alpha"
           : source->is_hdr                 ? "HDR"
                                            : "grey of 8 bits or fewer";
}

struct source plan_choose_numbers(struct plan *plan, struct source source)
{
    const bool is_index = plan->params->palette == PALETTE_INDEX;
    if (!is_index && plan->params->dtype != DTYPE_U16)
        return source;
    struct decode *decode = &plan->decode;
    decode->as_indices = is_index && source.has_palette;
    decode->drops_alpha = source.pixels == PIXEL_GRAY_ALPHA && has_levels(&source);
    decode->background = decode->drops_alpha ? IGNORE_ALPHA : 0;
    decode->as_stored = source.levels.white < source.levels.black;
    if (decode->as_stored)
        source.levels = (struct gray_levels){source.levels.white, source.levels.black};
    if (decode->as_indices || decode->drops_alpha) {
        source.pixels = PIXEL_GRAY;
        source.is_hdr = false;
    }
    source.profile_space = PROFILE_NONE;
    return source;
}

static bool keep_levels(struct plan *plan, const struct source *source, struct error *err)
{
    plan->is_deep = source->bit_depth > 8;
    if (!is_plain_gray(source))
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "dtype=u16 needs a plain grey source, and this %s is %s", source->format,
                    kind_of(source));
    plan->levels.white = plan->is_deep        ? (1 << source->bit_depth) - 1
                         : has_levels(source) ? source->levels.white
                                              : UINT8_MAX;
    return true;
}

/* A window is in stored levels, and is inverted with them. */
static struct gray_levels shown_levels(const struct params *params, struct gray_levels whole)
{
    const bool is_inverted = whole.white < whole.black;
    const double *window = params->src_window.at;
    return params->src_window.count
               ? (struct gray_levels){(int)window[is_inverted], (int)window[!is_inverted]}
               : whole;
}

bool plan_wants_deep_png(const struct plan *plan, const struct source *source)
{
    const struct params *params = plan->params;
    return has_words(source) && plan->format == FORMAT_PNG && plan->pixels == PIXEL_GRAY &&
           (params->bit_depth ? params->bit_depth == 16 : !params->src_window.count);
}

/* Deep steps have one channel, so they can blend the picture with neither alpha nor a colour. */
static bool stays_gray(const struct plan *plan, const struct source *source, bool has_clear_padding)
{
    const struct params *params = plan->params;
    const bool has_alpha = format_has_alpha(source->pixels);
    if (format_has_alpha(plan->pixels) && (has_alpha || has_clear_padding))
        return false;
    return format_is_gray(plan->pixels) || !params_background_is_colored(params) ||
           !(has_alpha || params->warp.count || params->undistort);
}

/* Has the decoder lay the source on the background. */
static void flatten(struct plan *plan)
{
    const struct colors colors = colors_make(plan->params);
    const int gray = pixel_convert(colors.background, 3, 1, false, &colors).c[0];
    plan->decode.drops_alpha = true;
    plan->decode.window = colors.window;
    plan->decode.background = level_of_byte(plan->levels, gray);
}

/* What keeps a grey source of over 8 bits from becoming a 16-bit PNG. */
static const char *what_limits_depth(const struct plan *plan, bool has_clear_padding)
{
    if (plan->format != FORMAT_PNG)
        return "any format but png";
    if (plan->decode.to_srgb)
        return "applying the colour profile: give icc=drop";
    return has_clear_padding && format_has_alpha(plan->pixels)
               ? "a transparent background, which adds alpha"
               : "a result with colour or alpha: give color=gray";
}

bool plan_choose_depth(struct plan *plan, const struct source *source, bool has_clear_padding,
                       struct error *err)
{
    const struct params *params = plan->params;
    if (params->dtype == DTYPE_U16)
        return keep_levels(plan, source, err);
    if (params->palette == PALETTE_INDEX && !is_plain_gray(source))
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "palette=index needs a palette or plain grey, and this %s is %s",
                    source->format, kind_of(source));

    const bool is_possible =
        has_words(source) && !plan->decode.to_srgb && stays_gray(plan, source, has_clear_padding);
    const bool is_deep_png = is_possible && plan_wants_deep_png(plan, source);
    if (params->bit_depth == 16 && !has_words(source))
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "bit_depth=16 needs a grey source of over 8 bits, and this %s is %s",
                    source->format, kind_of(source));
    if (params->bit_depth == 16 && !is_deep_png)
        return FAIL(err, STATUS_BAD_PARAMETER, "bit_depth=16 contradicts %s",
                    what_limits_depth(plan, has_clear_padding));

    const int white = source->levels.white;
    if (params->palette == PALETTE_INDEX && !source->has_palette && has_levels(source) &&
        !params->src_window.count && white != (is_deep_png ? UINT16_MAX : UINT8_MAX))
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "this %s has grey levels up to %d, which palette=index keeps only with "
                    "dtype=u16",
                    source->format, white);

    plan->is_deep = is_deep_png || (is_possible && params_want_floats(params));
    plan->levels = shown_levels(params, source->levels);
    if (plan->is_deep && format_has_alpha(source->pixels))
        flatten(plan);
    if (is_deep_png)
        plan->pixels = PIXEL_GRAY16;
    return true;
}
