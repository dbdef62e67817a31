/* The pool's buffers and their accounts. The pool decides who gets them, and holds the lock. */
#ifndef PINPIX_BASE_STOCK_H
#define PINPIX_BASE_STOCK_H

#include "base/pool.h"

enum {
    SMALLEST_CLASS_LOG2 = 14,
    CLASSES_PER_DOUBLING = 4,
    CLASS_COUNT = (48 - SMALLEST_CLASS_LOG2) * CLASSES_PER_DOUBLING,
};

enum budget { HOST, DEVICE, BUDGETS };

struct stock {
    struct allocator gpu;
    struct pool_usage budgets[BUDGETS];
    uint64_t tick;
    struct shelf {
        struct buffer *idle;
        uint64_t last_used;
    } shelves[MEMORY_OUTSIDE][CLASS_COUNT];
};

/* What a claim takes of its budget. */
size_t claim_size(const struct claim *claim);

enum budget stock_budget(const struct stock *stock, enum memory_kind kind);
bool stock_has_idle(const struct stock *stock, const struct claim *claim);

/* Takes idle buffers, or books the room for new ones. The claims must fit beside those in use. */
void stock_take(struct stock *stock, const struct claim *claims, size_t count);

/* Allocates what stock_take() booked. It needs no lock. */
bool stock_fill(const struct stock *stock, const struct claim *claim, struct error *err);

void stock_put_back(struct stock *stock, struct buffer *buffer);
void stock_free_idle(struct stock *stock);

#endif
