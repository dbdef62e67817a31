#include "backend/cpu/via_opencv.h"

#include "backend/cpu/opencv.h"

/*
 * OpenCV scales the whole picture before any of it is cut. For fit=cover of a sliver that could be
 * terabytes, so beyond this many cut pixels our own filters do the work, as they do on the GPU.
 */
#define MAX_CUT_PIXELS 16e6

bool via_opencv_takes(const struct op *op)
{
    const struct sampling *x = &op->x.sampling, *y = &op->y.sampling;
    const double cut = (double)x->scaled * (double)y->scaled - (double)x->outputs * y->outputs;
    /* Its tables and rows, which the pool does not know of, grow with the scaled sides too. */
    const bool is_sliver = cut > 0 && MAX(x->scaled, y->scaled) > UINT16_MAX;
    return !x->antialias && cut <= MAX_CUT_PIXELS && !is_sliver;
}

/* OpenCV keeps its own precision between the passes, so only alpha needs wide samples. */
static bool is_wide(const struct op *op)
{
    return op->wide && op->channels == 4;
}

static bool reads_in_place(const struct op *op)
{
    return !is_wide(op) && rows_readable_in_place(op);
}

static bool writes_in_place(const struct op *op)
{
    const struct sampling *x = &op->x.sampling, *y = &op->y.sampling;
    return !is_wide(op) && rows_writable_in_place(op) && x->scaled == x->outputs &&
           y->scaled == y->outputs;
}

static struct opencv_image tight_image(const struct op *op, int64_t width, int64_t height)
{
    return (struct opencv_image){
        NULL, row_size(op, width, is_wide(op)), (int)width, (int)height, op->channels, is_wide(op)};
}

static size_t scratch_for(struct opencv_image image, bool in_place)
{
    return in_place ? 0 : ROUND_UP(image.pitch * image.height, 64);
}

size_t via_opencv_scratch_size(const struct op *op)
{
    const struct sampling *x = &op->x.sampling, *y = &op->y.sampling;
    return scratch_for(tight_image(op, x->inputs, y->inputs), reads_in_place(op)) +
           scratch_for(tight_image(op, x->scaled, y->scaled), writes_in_place(op));
}

bool via_opencv(const struct op *op, const struct operands *on, struct error *err)
{
    const struct sampling *x = &op->x.sampling, *y = &op->y.sampling;
    struct opencv_image from = tight_image(op, x->inputs, y->inputs);
    struct opencv_image to = tight_image(op, x->scaled, y->scaled);

    if (reads_in_place(op)) {
        from.data = (void *)rows_in_place(op, on, 0, 0);
        from.pitch = op->source.planes[0].pitch;
    } else {
        from.data = on->scratch;
        rows_read(filters_best(), op, on, (struct rect){0, 0, from.width, from.height}, from.wide,
                  from.data, from.pitch);
    }
    if (writes_in_place(op)) {
        to.data = rows_target(op, on, 0);
        to.pitch = op->target.row_step;
    } else {
        to.data = on->scratch + scratch_for(from, reads_in_place(op));
    }

    if (!opencv_resize(&from, &to, x->filter, err))
        return false;

    for (int row = 0; !writes_in_place(op) && row < y->outputs; row++)
        rows_write(filters_best(), op, on, row, to.wide,
                   (uint8_t *)to.data + (y->cut + row) * to.pitch + row_size(op, x->cut, to.wide));
    rows_write_padding(op, on);
    return true;
}
