#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#include "base/clock.h"
#include "http/endpoints.h"
#include "pipeline/observe.h"

enum {
    TAR_BLOCK = 512,
    /* The most text that one result adds: its framing, and its stats or its error. */
    TEXT_PER_RESULT = MAX_REPORT_SIZE + 2 * TAR_BLOCK,
};

/* The results stay in their buffers; `text` holds all that goes between them. */
struct writer {
    const struct job *job;
    struct bytes *pieces;
    size_t count;
    char *text; /* its unused part */
    bool failed;
};

static void add_bytes(struct writer *w, struct bytes bytes)
{
    if (bytes.size)
        w->pieces[w->count++] = bytes;
}

/* Keeps the bytes that have just been written to the text. */
static struct bytes keep_text(struct writer *w, size_t size)
{
    w->text += size;
    return (struct bytes){(const uint8_t *)w->text - size, size};
}

#define PRINT(w, ...) keep_text(w, snprintf((w)->text, TEXT_PER_RESULT, __VA_ARGS__))

/* A result or its error is sent as a file, whose name begins with these two numbers. */
#define NAME "%u-%u"
#define NAME_OF(job, index) (index) / (job)->output_count, (index) % (job)->output_count

static const char *extension_of(const struct result *result)
{
    return result->error.status ? "json" : result_format(result->format)->extensions[0];
}

static struct bytes body_of(struct writer *w, const struct result *result)
{
    return result->error.status ? PRINT(w, "%s\n", result->report) : result->body;
}

static void write_form(struct writer *w, const char *boundary)
{
    for (unsigned i = 0; i < job_result_count(w->job); i++) {
        const struct result *result = &w->job->results[i];
        const bool ok = !result->error.status;
        add_bytes(w, PRINT(w,
                           "%s--%s\r\n"
                           "Content-Disposition: form-data; name=\"" NAME "\"; filename=\"" NAME
                           ".%s\"\r\n"
                           "Content-Type: %s\r\n%s%s%s\r\n",
                           i ? "\r\n" : "", boundary, NAME_OF(w->job, i), NAME_OF(w->job, i),
                           extension_of(result),
                           ok ? result_format(result->format)->media_type : "application/json",
                           ok ? "Pinpix-Stats: " : "", ok ? result->report : "", ok ? "\r\n" : ""));
        add_bytes(w, body_of(w, result));
    }
    add_bytes(w, PRINT(w, "\r\n--%s--\r\n", boundary));
}

static void add_tar_member(struct writer *w, const char *name, struct bytes body)
{
    enum { MODE = 100, OWNER = 108, GROUP = 116, SIZE = 124, TIME = 136, SUM = 148, TYPE = 156 };
    char *header = memset(w->text, 0, TAR_BLOCK);
    snprintf(header, MODE, "%s", name);
    snprintf(header + MODE, 8, "%07o", 0644);
    snprintf(header + OWNER, 8, "%07o", 0);
    snprintf(header + GROUP, 8, "%07o", 0);
    w->failed |= snprintf(header + SIZE, 12, "%011zo", body.size) != 11; /* 8 GiB at most */
    snprintf(header + TIME, 12, "%011o", (unsigned)time(NULL));
    memset(header + SUM, ' ', 8);
    header[TYPE] = '0';
    memcpy(header + 257, "ustar\00000", 9);

    unsigned sum = 0;
    for (int i = 0; i < TAR_BLOCK; i++)
        sum += (unsigned char)header[i];
    snprintf(header + SUM, 8, "%06o", sum);

    static const uint8_t zeros[TAR_BLOCK];
    add_bytes(w, keep_text(w, TAR_BLOCK));
    add_bytes(w, body);
    add_bytes(w, (struct bytes){zeros, ROUND_UP(body.size, TAR_BLOCK) - body.size});
}

static void write_tar(struct writer *w)
{
    static const uint8_t end[2 * TAR_BLOCK];
    struct bytes stats = {(const uint8_t *)w->text, 0};
    const struct job *job = w->job;
    for (unsigned i = 0; i < job_result_count(job); i++)
        stats.size +=
            PRINT(w, "%c\"" NAME "\":%s", i ? ',' : '{', NAME_OF(job, i), job->results[i].report)
                .size;
    stats.size += PRINT(w, "}\n").size;

    for (unsigned i = 0; i < job_result_count(job); i++) {
        char name[48];
        snprintf(name, sizeof name, NAME ".%s", NAME_OF(job, i), extension_of(&job->results[i]));
        add_tar_member(w, name, body_of(w, &job->results[i]));
    }
    add_tar_member(w, "stats.json", stats);
    add_bytes(w, (struct bytes){end, sizeof end});
}

static size_t most_pieces(size_t results)
{
    return 3 * (results + 2);
}

size_t batch_reply_memory(size_t results)
{
    return most_pieces(results) * sizeof(struct bytes) + (results + 1) * TEXT_PER_RESULT;
}

mhd_result batch_reply(struct request *r)
{
    const unsigned results = job_result_count(&r->job);
    struct writer w = {.job = &r->job};
    w.pieces = r->reply_memory = malloc(batch_reply_memory(results));
    if (!w.pieces)
        return MHD_NO;
    w.text = (char *)(w.pieces + most_pieces(results));

    char media_type[96] = "application/x-tar";
    if (field_accepts(request_header(r, "Accept"), media_type)) {
        write_tar(&w);
    } else {
        /* Raw results hold bytes that the client chose, so the boundary must be unpredictable. */
        uint64_t random[2] = {r->server->id_seed, (uint64_t)(clock_ms() * 1e6)};
        (void)!getrandom(random, sizeof random, GRND_NONBLOCK);
        snprintf(media_type, sizeof media_type,
                 "multipart/form-data; boundary=pinpix-%016" PRIx64 "%016" PRIx64, random[0],
                 random[1]);
        write_form(&w, strchr(media_type, '=') + 1);
    }
    if (w.failed) {
        error_set(&r->job.error, STATUS_INTERNAL, "the batch's reply could not be put together");
        return reply_error(r, &r->job.error);
    }

    const struct stats times = observe_times(&r->job);
    struct MHD_Response *response = reply_over(w.pieces, w.count);
    reply_add_timing(response, &times);
    return reply_send(r, MHD_HTTP_OK, media_type, response);
}
