/* One try at one file, shared by prepare.c, which readies it, and process.c, which does it. */
#ifndef PINPIX_PIPELINE_WORK_H
#define PINPIX_PIPELINE_WORK_H

#include "codec/jpeg_baseline.h"
#include "pipeline/process.h"

struct output {
    struct plan plan;
    struct result *result;
    const struct codec *encoder; /* NULL for a tensor, whose pixels are its body */
    struct output *leader;       /* the first output with the same decode; NULL if it failed */
    bool gpu_decodes, gpu_encodes;
    struct jpeg_header header; /* if the GPU encodes */
    struct buffer *pixels, *encoded;
};

struct work {
    const struct workplace *place;
    struct wait_hook hook;
    struct job *job;
    struct bytes file;
    enum jpeg_side jpeg_codec;
    struct stats stats; /* what the outputs have in common */

    struct source source;
    const struct codec *decoder; /* NULL for a raw frame */
    struct jpeg_header header;   /* if the GPU decodes */
    struct output outputs[JOB_MAX_OUTPUTS];
    unsigned count;

    /* Each decode uses these in turn. */
    struct buffer *decoded, *tables, *scratch, *codec_room;
};

#define FOR_OUTPUTS(o, w) for (struct output *o = (w)->outputs; o < (w)->outputs + (w)->count; o++)

bool work_probe(struct bytes file, const struct params *params, struct source *source,
                const struct codec **decoder, struct error *err);

/* Probes and plans. An output that cannot be planned fails alone. */
bool work_plan(struct work *w, struct error *err);

/* Takes all the file's memory in one step. */
bool work_reserve(struct work *w, double deadline, struct error *err);

/* The outputs of one decode that have ops to run. The pixels of the source are yet to come. */
struct task work_task(struct work *w, const struct output *leader);

/* A tensor that is the decode itself is decoded straight into its reply. NULL if there is none. */
struct output *work_keeper(struct work *w, const struct output *leader);

static inline struct buffer *work_pixels(const struct work *w, const struct output *o)
{
    return w->job->target ? w->job->target : o->pixels;
}

static inline struct bytes work_profile(const struct work *w, const struct output *o)
{
    return (struct bytes){w->source.profile, o->plan.keeps_profile ? w->source.profile_size : 0};
}

#endif
