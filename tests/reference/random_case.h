/*
 * Seeded random test cases for a back end's loops: a plan, a source of noise, and the reference's
 * result. It needs no test library, so that it also runs cross-compiled and on a bare GPU machine.
 */
#ifndef PINPIX_TESTS_RANDOM_CASE_H
#define PINPIX_TESTS_RANDOM_CASE_H

#include "reference/query.h"

/* An output is filled with this first. Bytes that no step writes must keep it. */
enum { OUTPUT_FILLER = 0xcd };

/* Each buffer is allocated at its exact size, so that sanitizers see one byte too many. */
struct random_case {
    char query[1024];
    struct params params;
    struct plan plan;
    uint8_t *source; /* plan.input.size bytes */
    uint8_t *tables;
    uint8_t *expected; /* plan.output.size bytes */
};

/* A case is one pass of a plan. The first two kinds say which code runs it on the CPU. */
enum case_kinds { OWN_STEPS, OPENCV_WARPS, ALL_STEPS };

/* `longest` limits the sides of most images. A few are far longer, and at most 3 pixels thick. */
void random_case_make(struct random_case *test, enum case_kinds kinds, unsigned seed, int longest);
void random_case_free(struct random_case *test);

/* Fills `output` by running the code under test. False if that failed a check of its own. */
typedef bool random_case_fn(const struct random_case *test, unsigned seed, uint8_t *output);

/* A main(): takes [COUNT [LONGEST [FIRST_SEED]]], prints each failure and a summary. */
int random_case_main(const char *name, enum case_kinds kinds, int argc, char **argv,
                     random_case_fn *run);

#endif
