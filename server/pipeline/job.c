#include "pipeline/job.h"

#include <stdlib.h>

void job_clear(struct job *job, struct pool *pool)
{
    for (unsigned i = 0; job->results && i < job->file_count * job->output_count; i++)
        pool_release(pool, &job->results[i].buffer);
    free(job->results);
    job->results = NULL;
    pool_release(pool, &job->upload);
    source_free(&job->source);
}
