#include "codec/matrix_profile.h"

#include <lcms2.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "codec/lcms.h"

/* From XYZ under D50, which profiles use, to linear sRGB. */
static const double xyz_to_srgb[3][3] = {
    {3.13418636, -1.61720896, -0.49069406},
    {-0.97874850, 1.91613010, 0.03343340},
    {0.07196393, -0.22899387, 1.40575373},
};

static struct srgb_curve srgb;

static void compute_srgb_curve(void)
{
    for (int i = 0; i <= FULL_LIGHT; i++) {
        const double light = (double)i / FULL_LIGHT;
        const double level =
            light < 0.0031308 ? 12.92 * light : 1.055 * pow(light, 1 / 2.4) - 0.055;
        srgb.samples[i] = (uint8_t)lround(255 * level);
    }
}

const struct srgb_curve *srgb_curve(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compute_srgb_curve);
    return &srgb;
}

/* Where a profile has look-up tables as well, they take precedence. */
static bool has_only_a_matrix(cmsHPROFILE profile)
{
    const cmsProfileClassSignature kind = cmsGetDeviceClass(profile);
    return (kind == cmsSigDisplayClass || kind == cmsSigInputClass ||
            kind == cmsSigColorSpaceClass) &&
           cmsGetPCS(profile) == cmsSigXYZData && !cmsIsTag(profile, cmsSigAToB0Tag) &&
           !cmsIsTag(profile, cmsSigDToB0Tag);
}

/* A curve must start at no light, or lcms2 would also compensate for the black point. */
static bool read_curve(uint16_t lights[256], const cmsToneCurve *curve)
{
    if (!curve)
        return false;
    for (int i = 0; i < 256; i++) {
        const double light =
            round(FULL_LIGHT * (double)cmsEvalToneCurveFloat(curve, (float)(i / 255.0)));
        if (!(light >= 0 && light <= 1.01 * FULL_LIGHT))
            return false;
        lights[i] = (uint16_t)light;
    }
    return lights[0] == 0;
}

/* Three factors of up to 2.5, times just over full light, stay within 31 bits. */
static bool read_primary(int32_t matrix[3][3], int column, const cmsCIEXYZ *primary)
{
    if (!primary)
        return false;
    for (int row = 0; row < 3; row++) {
        const double *to = xyz_to_srgb[row];
        const double factor = to[0] * primary->X + to[1] * primary->Y + to[2] * primary->Z;
        if (fabs(factor) > 2.5)
            return false;
        matrix[row][column] = (int32_t)lround(FULL_LIGHT * factor);
    }
    return true;
}

/* Evaluating a curve is most of the work, and the channels usually share one. */
static bool read_curves(uint16_t lights[3][256], cmsHPROFILE from, bool is_gray)
{
    static const cmsTagSignature tags[3] = {cmsSigRedTRCTag, cmsSigGreenTRCTag, cmsSigBlueTRCTag};
    const cmsToneCurve *curves[3];
    for (int c = 0; c < 3; c++) {
        curves[c] = cmsReadTag(from, is_gray ? cmsSigGrayTRCTag : tags[c]);
        if (c && curves[c] == curves[0])
            memcpy(lights[c], lights[0], sizeof lights[c]);
        else if (!read_curve(lights[c], curves[c]))
            return false;
    }
    return true;
}

/* A grey profile has no primaries, and gets the identity. */
static bool read_primaries(int32_t matrix[3][3], cmsHPROFILE from, bool is_gray)
{
    static const cmsTagSignature tags[3] = {cmsSigRedColorantTag, cmsSigGreenColorantTag,
                                            cmsSigBlueColorantTag};
    for (int c = 0; c < 3; c++) {
        matrix[c][c] = FULL_LIGHT;
        if (!is_gray && !read_primary(matrix, c, cmsReadTag(from, tags[c])))
            return false;
    }
    return true;
}

/* Writers round sRGB's numbers differently. */
static bool has_srgb_primaries(const struct matrix_profile *profile)
{
    for (int row = 0; row < 3; row++)
        for (int c = 0; c < 3; c++)
            if (abs(profile->matrix[row][c] - (row == c ? FULL_LIGHT : 0)) > FULL_LIGHT / 500)
                return false;
    return true;
}

/* Some writers shorten the curve to a few points. */
static bool has_srgb_curves(const struct matrix_profile *profile)
{
    const struct srgb_curve *curve = srgb_curve();
    for (int c = 0; c < 3; c++)
        for (int level = 0; level < 256; level++)
            if (abs(curve->samples[MIN(profile->curves[c][level], FULL_LIGHT)] - level) > 1)
                return false;
    return true;
}

/* The arguments and the results of parse(). */
struct parsing {
    struct bytes profile;
    bool is_gray, may_be_applied, is_matrix;
    struct matrix_profile matrix;
};

static void parse(void *argument)
{
    struct parsing *p = argument;
    cmsHPROFILE profile = cmsOpenProfileFromMem(p->profile.data, p->profile.size);
    p->is_matrix = profile && has_only_a_matrix(profile) &&
                   read_primaries(p->matrix.matrix, profile, p->is_gray) &&
                   (p->may_be_applied || has_srgb_primaries(&p->matrix)) &&
                   read_curves(p->matrix.curves, profile, p->is_gray);
}

bool matrix_profile_read(struct source *source, bool may_be_applied, struct error *err)
{
    if (source->profile_space != PROFILE_RGB && source->profile_space != PROFILE_GRAY)
        return true;
    struct parsing p = {.profile = {source->profile, source->profile_size},
                        .is_gray = source->profile_space == PROFILE_GRAY,
                        .may_be_applied = may_be_applied};
    struct lcms_memory memory = {0};
    struct error failure = {0};
    lcms_run(&memory, p.profile, parse, &p, &failure);
    lcms_free(&memory);
    /* A profile that is past lcms2's limits can still be carried. */
    if (!p.is_matrix)
        return failure.status != STATUS_INTERNAL || FAIL(err, STATUS_INTERNAL, "out of memory");

    if (has_srgb_primaries(&p.matrix) && has_srgb_curves(&p.matrix)) {
        free(source->profile);
        source->profile = NULL;
        source->profile_size = 0;
        source->profile_space = PROFILE_NONE;
    } else if (!format_is_gray(source->pixels)) {
        if (!(source->matrix_profile = malloc(sizeof p.matrix)))
            return FAIL(err, STATUS_INTERNAL, "out of memory");
        *source->matrix_profile = p.matrix;
    }
    return true;
}

void matrix_profile_apply(const struct matrix_profile *profile, const struct view *view,
                          const atomic_bool *cancelled)
{
    const struct srgb_curve *curve = srgb_curve();
    const int channels = format_channels(view->layout.format);
    for (int y = 0; y < view->layout.height && !is_cancelled(cancelled); y++) {
        uint8_t *px = view_row(view, 0, y), *const end = px + view->layout.planes[0].row_bytes;
        for (; px < end; px += channels) {
            int rgb[3] = {px[0], px[1], px[2]};
            convert_to_srgb(rgb, profile, curve);
            px[0] = (uint8_t)rgb[0];
            px[1] = (uint8_t)rgb[1];
            px[2] = (uint8_t)rgb[2];
        }
    }
}
