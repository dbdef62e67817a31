/*
 * A mesh gives the source positions of a STEP_LENS. A full map would be larger than the frame, and
 * a lens's formula needs doubles, in which a Jetson is slow. So the host computes the position of
 * only every 2^shift-th pixel each way, a *node*. Both back ends interpolate the others from the
 * 4x4 nodes around them, with cubics: first down, and then across.
 *
 * Node (1, 1) is that of the first pixel.
 */
#ifndef PINPIX_IMAGE_MESH_H
#define PINPIX_IMAGE_MESH_H

#include "image/doubles.h"
#include "image/turn.h"

enum {
    MESH_MAX_SHIFT = 5,
    MESH_FAR = 5 << 27, /* nodes are clamped to this, so that no cubic overflows 32 bits */
};

struct __attribute__((aligned(8))) mesh_node {
    int32_t x, y;
};

/* Those of the four nodes around a pixel. They sum to one. */
struct __attribute__((aligned(16))) mesh_weights {
    float at[4];
};

struct mesh {
    int shift;
    int bits; /* a node's fraction bits */
    int columns, rows;
    size_t table; /* the weights for each distance from a node, and then the nodes, row by row */
};

PIXEL_FN size_t mesh_table_size(const struct mesh *mesh)
{
    return (sizeof(struct mesh_weights) << mesh->shift) +
           sizeof(struct mesh_node) * mesh->columns * mesh->rows;
}

/* For a pixel's x, or for its y. */
PIXEL_FN struct mesh_weights mesh_weights_at(const struct mesh *mesh, const uint8_t *tables, int at)
{
    return ((const struct mesh_weights *)(tables + mesh->table))[at & ((1 << mesh->shift) - 1)];
}

/* The first of the four rows of nodes around the pixels of row y. */
PIXEL_FN const struct mesh_node *mesh_row(const struct mesh *mesh, const uint8_t *tables, int y)
{
    const uint8_t *nodes = tables + mesh->table + (sizeof(struct mesh_weights) << mesh->shift);
    return (const struct mesh_node *)nodes + (size_t)(y >> mesh->shift) * mesh->columns;
}

/* It weights the differences from the second value, which are small enough for floats. */
PIXEL_FN int32_t mesh_cubic(int32_t a, int32_t b, int32_t c, int32_t d, struct mesh_weights w)
{
    return b + (int32_t)(rounded_float_product((float)(a - b), w.at[0]) +
                         rounded_float_product((float)(d - b), w.at[3]) +
                         rounded_float_product((float)(c - b), w.at[2]));
}

/* Blends four nodes that lie `stride` apart. */
PIXEL_FN struct mesh_node mesh_blend(const struct mesh_node *nodes, ptrdiff_t stride,
                                     struct mesh_weights weights)
{
    const struct mesh_node a = nodes[0], b = nodes[stride], c = nodes[2 * stride],
                           d = nodes[3 * stride];
    const struct mesh_node node = {mesh_cubic(a.x, b.x, c.x, d.x, weights),
                                   mesh_cubic(a.y, b.y, c.y, d.y, weights)};
    return node;
}

#endif
