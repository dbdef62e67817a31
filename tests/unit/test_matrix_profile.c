/* Our conversion of matrix profiles to sRGB, against lcms2's. */
#include "unit/unit.h"

#include <lcms2.h>

#include "codec/matrix_profile.h"
#include "codec/profile.h"

/* Every third level, which includes 0 and 255. */
enum { LEVEL_STEP = 3, LEVELS = 255 / LEVEL_STEP + 1 };

static const cmsCIExyYTRIPLE srgb = {{0.64, 0.33, 1}, {0.30, 0.60, 1}, {0.15, 0.06, 1}};
static const cmsCIExyYTRIPLE p3 = {{0.68, 0.32, 1}, {0.265, 0.69, 1}, {0.15, 0.06, 1}};
static const cmsCIExyYTRIPLE adobe = {{0.64, 0.33, 1}, {0.21, 0.71, 1}, {0.15, 0.06, 1}};
static const cmsCIExyYTRIPLE prophoto = {
    {0.7347, 0.2653, 1}, {0.1596, 0.8404, 1}, {0.0366, 0.0001, 1}};

static cmsToneCurve *srgb_tones(void)
{
    return cmsBuildParametricToneCurve(
        NULL, 4, (double[]){2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045});
}

/* Frees the curve. */
static cmsHPROFILE make_profile(const cmsCIExyYTRIPLE *primaries, cmsToneCurve *curve,
                                double version)
{
    cmsHPROFILE profile = cmsCreateRGBProfile(&(cmsCIExyY){0.3127, 0.329, 1}, primaries,
                                              (cmsToneCurve *[]){curve, curve, curve});
    require(profile);
    cmsSetProfileVersion(profile, version);
    cmsFreeToneCurve(curve);
    return profile;
}

/* Closes the profile. */
static struct source source_with(cmsHPROFILE profile)
{
    static uint8_t saved[64 * KIB];
    cmsUInt32Number size = sizeof saved;
    struct source source = {.pixels = PIXEL_RGB};
    require(cmsSaveProfileToMem(profile, saved, &size));
    cmsCloseProfile(profile);
    profile_attach(&source, (struct bytes){saved, size}, PROFILE_RGB);
    require(source.profile);
    require(matrix_profile_read(&source, true, &(struct error){0}));
    return source;
}

static struct view many_colors(void)
{
    const struct layout layout = layout_tight(PIXEL_RGB, LEVELS, LEVELS * LEVELS, 0);
    uint8_t *data = malloc(layout.size), *next = data;
    require(data);
    for (int i = 0; i < LEVELS * LEVELS * LEVELS; i++)
        for (int c = 0, rest = i; c < 3; c++, rest /= LEVELS)
            *next++ = (uint8_t)(rest % LEVELS * LEVEL_STEP);
    return (struct view){data, layout.size, layout};
}

static void assert_like_lcms2(cmsHPROFILE profile)
{
    struct source source = source_with(profile);
    const struct view ours = many_colors(), theirs = many_colors();
    require(source.matrix_profile);
    matrix_profile_apply(source.matrix_profile, &ours, NULL);
    require(profile_apply(&source, &theirs, NULL, &(struct error){0}));
    for (size_t i = 0; i < ours.layout.size; i++)
        if (abs(ours.data[i] - theirs.data[i]) > 1)
            fail_msg("sample %zu is %d, and lcms2 gives %d", i, ours.data[i], theirs.data[i]);
    free(ours.data);
    free(theirs.data);
    source_free(&source);
}

static void assert_left_to_lcms2(cmsHPROFILE profile)
{
    struct source source = source_with(profile);
    assert_null(source.matrix_profile);
    source_free(&source);
}

TEST(common_profiles_are_within_one_level)
{
    assert_like_lcms2(make_profile(&p3, srgb_tones(), 4.3));
    assert_like_lcms2(make_profile(&srgb, cmsBuildGamma(NULL, 2.2), 2.1));
    assert_like_lcms2(make_profile(&adobe, cmsBuildGamma(NULL, 2.2), 2.1));
    assert_like_lcms2(make_profile(&prophoto, cmsBuildGamma(NULL, 1.8), 4.3));
}

TEST(each_channel_has_its_own_curve)
{
    cmsHPROFILE profile = make_profile(&p3, cmsBuildGamma(NULL, 1), 2.1);
    cmsToneCurve *green = cmsBuildGamma(NULL, 2.6);
    cmsToneCurve *blue = cmsBuildTabulatedToneCurve16(NULL, 4, (uint16_t[]){0, 9000, 20000, 60000});
    require(cmsWriteTag(profile, cmsSigGreenTRCTag, green) &&
            cmsWriteTag(profile, cmsSigBlueTRCTag, blue));
    cmsFreeToneCurve(green);
    cmsFreeToneCurve(blue);
    assert_like_lcms2(profile);
}

TEST(a_look_up_table_takes_precedence)
{
    cmsHPROFILE profile = make_profile(&p3, srgb_tones(), 4.3);
    cmsPipeline *table = cmsPipelineAlloc(NULL, 3, 3);
    cmsPipelineInsertStage(table, cmsAT_END, cmsStageAllocToneCurves(NULL, 3, NULL));
    require(cmsWriteTag(profile, cmsSigAToB0Tag, table));
    cmsPipelineFree(table);
    assert_left_to_lcms2(profile);
}

TEST(a_raised_black_and_values_that_would_overflow_are_left_to_lcms2)
{
    assert_left_to_lcms2(
        make_profile(&p3, cmsBuildTabulatedToneCurve16(NULL, 2, (uint16_t[]){900, 65535}), 2.1));
    assert_left_to_lcms2(
        make_profile(&p3, cmsBuildParametricToneCurve(NULL, 2, (double[]){2, 3, 0}), 4.3));

    cmsHPROFILE profile = make_profile(&p3, srgb_tones(), 4.3);
    require(cmsWriteTag(profile, cmsSigRedColorantTag, &(cmsCIEXYZ){3, 0, 0}));
    assert_left_to_lcms2(profile);
}

RUN_TESTS(cmocka_unit_test(common_profiles_are_within_one_level),
          cmocka_unit_test(each_channel_has_its_own_curve),
          cmocka_unit_test(a_look_up_table_takes_precedence),
          cmocka_unit_test(a_raised_black_and_values_that_would_overflow_are_left_to_lcms2))
