/*
 * Seeded random plans over noise, with the reference's result, to try a back end's loops against.
 * It needs no test library, so that it also runs cross-compiled and on a bare GPU machine.
 */
#ifndef PINPIX_TESTS_TRIAL_H
#define PINPIX_TESTS_TRIAL_H

#include "support/query.h"

/* What an output holds beforehand. Bytes that no op writes must keep it. */
enum { TRIAL_FILLER = 0xcd };

/* Each buffer is allocated at its exact size, so that sanitizers see one byte too many. */
struct trial {
    char query[1024];
    struct params params;
    struct plan plan;
    uint8_t *source; /* plan.decode.layout.size bytes */
    uint8_t *tables;
    uint8_t *expected; /* plan.output.size bytes */
};

/* `longest` bounds the ordinary sides; a few trials are slivers far longer. */
void trial_make(struct trial *trial, unsigned seed, int longest);
void trial_free(struct trial *trial);

/* Fills `output` by the code under test. False if that could not run. */
typedef bool trial_fn(const struct trial *trial, unsigned seed, uint8_t *output);

/* A main(): takes [COUNT [LONGEST [FIRST_SEED]]], prints each failure and a summary. */
int trial_main(const char *name, int argc, char **argv, trial_fn *run);

#endif
