#include "image/plan_demosaic.h"

#include <math.h>
#include <string.h>

static const struct point red_places[] = {
#define PIXEL_FORMAT(...)
#define BAYER_FORMAT(constant, bits, x, y) [constant] = {x, y},
#include "common/pixel_format_table.h"
#undef PIXEL_FORMAT
};

/* Rounding up keeps the window's top white. The limits keep the product within 32 bits. */
static struct bayer_gain make_gain(double gain, double span)
{
    const uint32_t white = BAYER_WHITE << 16;
    const uint32_t factor = (uint32_t)fmin(fmax(ceil(white * gain / span), 1), white);
    return (struct bayer_gain){factor, DIV_UP(white, factor)};
}

void demosaic_init(struct step *step, struct plan *plan)
{
    const struct numbers *window = &plan->params->src_window, *gains = &plan->params->src_gains;
    const enum pixel_format format = step->source.layout.format;
    const double white = window->count ? window->at[1] : (1 << format_describe(format).bits) - 1;
    struct demosaic *d = &step->demosaic;

    step->kind = STEP_DEMOSAIC;
    *d = (struct demosaic){red_places[format].x, red_places[format].y,
                           .black = window->count ? (int)window->at[0] : 0};
    for (int y = 0; y < 2; y++) {
        for (int x = 0; x < 2; x++) {
            const int color = bayer_is_green(d, x, y) ? 1 : bayer_row_has_red(d, y) ? 0 : 2;
            d->gains[y][x] = make_gain(gains->count ? gains->at[color] : 1, white - d->black);
        }
    }
    if (plan->params->src_curve == CURVE_SRGB)
        d->curve = plan_reserve_table(plan, BAYER_WHITE + 1);
}

/* It finds the light at which each byte begins, which takes far fewer powers than the reverse. */
void demosaic_write_tables(const struct demosaic *demosaic, uint8_t *tables)
{
    for (int byte = 0, begin = 0; demosaic->curve && byte < 256; byte++) {
        const double next = (byte + 0.5) / 255;
        const double light = next <= 0.04045 ? next / 12.92 : pow((next + 0.055) / 1.055, 2.4);
        const int end = (int)fmin(ceil(light * BAYER_WHITE), BAYER_WHITE + 1);
        memset(tables + demosaic->curve + begin, byte, end - begin);
        begin = end;
    }
}
