/*
 * What the scheduler deals in. A task needs one resource at a time: a core, a stream of the GPU, or
 * memory. When it has had that, its owner says what it needs next. While it waits, it has no
 * thread. There are two kinds: a file (file.h) and an allocation (engine.h).
 */
#ifndef PINPIX_PIPELINE_TASK_H
#define PINPIX_PIPELINE_TASK_H

#include "admission/admission.h"
#include "backend/operation.h"

enum need { NEEDS_CPU, NEEDS_GPU, NEEDS_MEMORY, NEEDS_NOTHING };
enum task_state { TASK_WAITING, TASK_RUNNING, TASK_IDLE };

/* Up to this long, a job's max_wait or a file's cost makes its memory requests quick. */
enum { QUICK_MS = 1000 };

/* The tasks of one job, which are stopped together. Start with a zeroed one. */
struct task_group {
    atomic_bool stopped;
    struct error stop_reason;  /* valid once `stopped` is set */
    unsigned tasks[TASK_IDLE]; /* the scheduler's own: how many wait, and how many run */
};

struct task {
    /* The owner sets these before it submits the task, and may change them in run(). */
    struct task_group *group;
    double cost;     /* an estimate of its milliseconds on the CPU */
    double ready;    /* clock_ms() when it first could have started */
    double max_wait; /* its job's, in milliseconds */
    double deadline; /* if it is waiting then, its group is stopped; INFINITY once it has begun */
    struct chain chain;           /* for NEEDS_GPU */
    struct memory_request memory; /* for NEEDS_MEMORY */

    /*
     * Goes as far as it can, and returns its next need. It has a core to itself after NEEDS_CPU,
     * and after NEEDS_MEMORY once the request is decided. After NEEDS_GPU it is called as soon as
     * the chain has run, without a core: it may deliver results, but must do no long work.
     */
    enum need (*run)(struct task *task);

    /* Called on any thread when it needs nothing more, or its group was stopped. It may free it. */
    void (*finish)(struct task *task);

    /* The scheduler sets these. */
    double waited;          /* milliseconds, in all */
    struct error gpu_error; /* of the latest chain */
    bool was_queued;        /* it could not always have what it needed at once */
    bool has_verdict;       /* `memory` has waited, and is now granted or refused */

    /* The scheduler's own. */
    bool waits_to_begin;
    enum task_state state;
    enum need need;
    double running_cost; /* `cost` as it was, since run() may change that */
    double waiting_since, patience;
    uint64_t pixels; /* of its chain */
    TAILQ_ENTRY(task) in_queue, in_scheduler;
};

TAILQ_HEAD(task_list, task);

#endif
