/* Turns a batch into the arrays of items that its kernels get (see launcher.h). */
#ifndef PINPIX_BACKEND_CUDA_ITEMS_H
#define PINPIX_BACKEND_CUDA_ITEMS_H

#include "backend/cuda/launcher.h"

enum {
    MAX_ITEMS = BATCH_MAX_OPERATIONS + BATCH_MAX_STEPS,
    MAX_ITEM_BYTES =
        BATCH_MAX_OPERATIONS * MAX_ITEM_SIZE + BATCH_MAX_STEPS * sizeof(struct gpu_step),
};

struct listed_item {
    const struct launcher *launcher;
    struct chain *chain;
    struct operation *op;
    unsigned index; /* among its operation's items */
    int depth;      /* how many operations of its own stage must run before it */
    int variant;
    size_t offset; /* of its bytes */
};

/* A batch's items, in the order of their launches. */
struct item_list {
    struct listed_item items[MAX_ITEMS];
    unsigned count;
    size_t size;         /* of all their bytes */
    size_t outcome_size; /* of those up to the last item that finish() will read */
};

/* Fills the list, and writes the items to `bytes`, which has MAX_ITEM_BYTES. */
void items_write(struct item_list *list, const struct batch *batch, uint8_t *bytes);

/* How many items share a launch with the one at `first`, which begins it. */
unsigned items_in_launch(const struct item_list *list, unsigned first);

#endif
