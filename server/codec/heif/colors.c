/*
 * A crop may start at an odd position, in the middle of a chroma sample. The planes here then start
 * one pixel before the picture does; see origin_of().
 */
#include "codec/heif/colors.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "codec/cicp.h"
#include "codec/heif/matrix.h"
#include "codec/heif/rgb_row.h"

/* The rows that the band keeps above a row of tiles. */
enum { ROWS_ABOVE = 2 };

/* The rows that a thread converts at a time. */
enum { STRIP_ROWS = 32 };

static bool is_one_image(const struct picture *picture)
{
    return picture->tiles->area.width == picture->width &&
           picture->tiles->area.height == picture->height;
}

static struct point band_size(const struct picture *picture, unsigned tile_rows)
{
    int height = 0;
    for (size_t i = 0; i < picture->count; i++)
        height = MAX(height, picture->tiles[i].is_alpha ? 0 : picture->tiles[i].area.height);
    return (struct point){ROUND_UP(picture->width + 1, 2),
                          MIN(height * (int)tile_rows, picture->height) + ROWS_ABOVE};
}

size_t color_painter_memory(const struct picture *picture)
{
    const struct point size = band_size(picture, 1);
    const size_t sample = sample_size(item_sample_format(picture->tiles->image).bits);
    return is_one_image(picture) ? 0 : 3 * sample * size.x * size.y;
}

/* Where the picture's first pixel lies in the planes that it is made from. */
static struct point origin_of(const struct picture *picture, const struct planes *planes)
{
    const struct point corner = picture->tiles->corner;
    return (struct point){corner.x & planes->x_shift, corner.y & planes->y_shift};
}

/* Makes the view's rows from `begin` up to before `end`. */
static void make_rows(const struct color_painter *painter, const struct planes *from, int begin,
                      int end)
{
    const struct picture *picture = painter->picture;
    const struct nclx nclx = picture->nclx;
    const struct point origin = origin_of(picture, from);
    const bool is_hdr = cicp_is_hdr(nclx.transfer);
    const struct hdr_converter hdr =
        is_hdr ? hdr_converter_for(nclx.primaries, nclx.transfer) : (struct hdr_converter){0};
    const struct rgb_conversion conversion = {
        .bits = from->bits,
        .x_shift = from->x_shift,
        .first = origin.x,
        .end = origin.x + picture->width,
        .matrix = matrix_for(nclx, from->bits),
        .hdr = is_hdr ? &hdr : NULL,
        .format = painter->view->layout.format,
    };

    const int chroma_rows = DIV_UP(origin.y + picture->height, 1 << from->y_shift);
    for (int row = begin; row < end; row++) {
        const int y = origin.y + row;
        const int nearer = (y >> from->y_shift) % from->height;
        const int farther = chroma_farther(y, from->y_shift, chroma_rows) % from->height;
        const struct ycbcr_rows rows = {
            planes_at(from, 0, 0, y % from->height),
            {planes_at(from, 1, 0, nearer), planes_at(from, 2, 0, nearer)},
            {planes_at(from, 1, 0, farther), planes_at(from, 2, 0, farther)},
        };
        rgb_row_convert(&conversion, &rows, view_row(painter->view, 0, row));
    }
}

static void paint_one_image(struct color_painter *painter, const struct planes *planes)
{
    const struct point corner = painter->picture->tiles->corner;
    const int x = corner.x >> planes->x_shift, y = corner.y >> planes->y_shift;
    struct planes cropped = *planes;
    cropped.data[0] = planes_at(planes, 0, x << planes->x_shift, y << planes->y_shift);
    cropped.data[1] = planes_at(planes, 1, x, y);
    cropped.data[2] = planes_at(planes, 2, x, y);
    make_rows(painter, &cropped, 0, painter->picture->height);
}

/* The band gets the format of `like`. */
static bool make_band(struct color_painter *painter, const struct planes *like, struct error *err)
{
    const struct point size = band_size(painter->picture, painter->threads);
    const size_t pitch = size.x * sample_size(like->bits), chroma_pitch = pitch >> like->x_shift;
    uint8_t *memory = painter->memory = malloc((pitch + 2 * chroma_pitch) * size.y);
    if (!memory)
        return FAIL(err, STATUS_INTERNAL, "out of memory");
    painter->band = (struct planes){
        .data = {memory, memory + pitch * size.y, memory + (pitch + chroma_pitch) * size.y},
        .pitch = {pitch, chroma_pitch, chroma_pitch},
        .width = size.x,
        .height = size.y,
        .x_shift = like->x_shift,
        .y_shift = like->y_shift,
        .bits = like->bits,
    };
    return true;
}

/* `at` is the place of the tile's area in the band's planes. */
static void copy_to_band(const struct planes *band, struct point at, const struct tile *tile,
                         const struct planes *from)
{
    for (int plane = 0; plane < 3; plane++) {
        const int xs = plane ? band->x_shift : 0, ys = plane ? band->y_shift : 0;
        const int columns = ((at.x + tile->area.width - 1) >> xs) - (at.x >> xs) + 1;
        const int rows = ((at.y + tile->area.height - 1) >> ys) - (at.y >> ys) + 1;
        for (int y = 0; y < rows; y++)
            memcpy((void *)planes_at(band, plane, at.x >> xs, ((at.y >> ys) + y) % band->height),
                   planes_at(from, plane, tile->corner.x >> xs, (tile->corner.y >> ys) + y),
                   columns * sample_size(band->bits));
    }
}

/* Along one axis: only the picture's first tile may begin in the middle of a chroma sample. */
static bool splits_chroma(int in_band, int in_picture, int in_tile, int shift)
{
    return (in_picture ? in_band | in_tile : in_band ^ in_tile) & shift;
}

bool color_painter_add(struct color_painter *painter, const struct tile *tile,
                       const struct planes *planes, struct error *err)
{
    const struct picture *picture = painter->picture;
    const char *title = picture->container.title;
    if (is_one_image(picture)) {
        paint_one_image(painter, planes);
        return true;
    }

    const struct planes *band = &painter->band;
    pthread_mutex_lock(&painter->lock);
    const bool has_band = painter->memory || make_band(painter, planes, err);
    pthread_mutex_unlock(&painter->lock);
    if (!has_band)
        return false;
    if (planes->bits != band->bits || planes->x_shift != band->x_shift ||
        planes->y_shift != band->y_shift)
        return FAIL_UNSUPPORTED(err, title, "tiles that differ in depth or subsampling");
    const struct point origin = origin_of(picture, band);
    const struct point at = {origin.x + tile->area.x, origin.y + tile->area.y};
    if (splits_chroma(at.x, tile->area.x, tile->corner.x, band->x_shift) ||
        splits_chroma(at.y, tile->area.y, tile->corner.y, band->y_shift))
        return FAIL_UNSUPPORTED(err, title, "subsampled tiles of an odd size");
    copy_to_band(band, at, tile, planes);
    return true;
}

struct strips {
    const struct color_painter *painter;
    int begin, end;
};

static bool make_strip(void *context, size_t index, struct error *err)
{
    (void)err;
    const struct strips *s = context;
    const int begin = s->begin + (int)index * STRIP_ROWS;
    make_rows(s->painter, &s->painter->band, begin, MIN(begin + STRIP_ROWS, s->end));
    return true;
}

/* The last row of a row of tiles waits for the chroma below it. */
void color_painter_finish_rows(struct color_painter *painter, int bottom)
{
    struct strips strips = {painter, painter->rows_done,
                            bottom < painter->picture->height ? bottom - 1 : bottom};
    if (painter->memory)
        parallel_for(DIV_UP(strips.end - strips.begin, STRIP_ROWS), painter->threads, make_strip,
                     &strips, NULL);
    painter->rows_done = strips.end;
}

void color_painter_free(struct color_painter *painter)
{
    free(painter->memory);
    painter->memory = NULL;
}
