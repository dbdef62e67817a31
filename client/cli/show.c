#include "cli/show.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "cli/escape.h"
#include "common/warnings.h"

static bool bar_is_shown;

static void vprint_line(FILE *out, const char *format, va_list args)
{
    char *text;
    if (vasprintf(&text, format, args) < 0) { /* not die(), which would come back here */
        fputs("out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    put_escaped(text, out);
    fputc('\n', out);
    free(text);
}

void print_line(FILE *out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vprint_line(out, format, args);
    va_end(args);
}

static void vprint_error(const char *format, va_list args)
{
    erase_progress();
    fputs("pinpix: ", stderr);
    vprint_line(stderr, format, args);
}

void print_error(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vprint_error(format, args);
    va_end(args);
}

void die(int status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vprint_error(format, args);
    va_end(args);
    exit(status);
}

void *or_die(void *memory)
{
    if (!memory)
        die(EXIT_FAILURE, "out of memory");
    return memory;
}

char *format_text(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    const int size = vasprintf(&text, format, args);
    va_end(args);
    return or_die(size < 0 ? NULL : text);
}

double seconds_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

const char *const stage_names[STAGE_COUNT] = {"receive", "queue", "decode", "h2d",
                                              "kernel",  "d2h",   "encode", "total"};

void stage_times(const pinpix_stats *s, double ms[STAGE_COUNT])
{
    const double times[STAGE_COUNT] = {s->ms_receive, s->ms_queue, s->ms_decode, s->ms_h2d,
                                       s->ms_kernel,  s->ms_d2h,   s->ms_encode, s->ms_total};
    memcpy(ms, times, sizeof times);
}

/* A later server may send a name that this program does not know. */
static const char *meaning_of(const char *name)
{
    for (enum warning warning = 0; warning < WARNING_COUNT; warning++)
        if (strcmp(name, warning_describe(warning)->name) == 0)
            return warning_describe(warning)->meaning;
    return "see the server's documentation";
}

void print_warnings(const char *file, const pinpix_stats *s)
{
    for (size_t i = 0; i < s->warning_count; i++)
        print_error("%s: warning: %s (%s)", file, meaning_of(s->warnings[i]), s->warnings[i]);
}

void show_stats(FILE *out, const char *file, const pinpix_stats *s)
{
    const uint64_t bytes[STAGE_COUNT] = {s->bytes_received, 0, 0, s->bytes_h2d, 0, s->bytes_d2h,
                                         s->bytes_sent};
    const char *const notes[STAGE_COUNT] = {"", "", s->decoder, "", s->device, "", s->encoder, ""};
    double ms[STAGE_COUNT];
    stage_times(s, ms);

    print_line(out, "%s: %s %dx%d -> %s %dx%dx%d", file, s->source_format, s->source_width,
               s->source_height, s->format, s->width, s->height, s->channels);
    fprintf(out, "  %-8s %9s %11s\n", "stage", "ms", "bytes");
    for (int i = 0; i < STAGE_COUNT; i++) {
        fprintf(out, "  %-8s %9.3f", stage_names[i], ms[i]);
        if (bytes[i])
            fprintf(out, " %11" PRIu64, bytes[i]);
        print_line(out, "%*s%s", !*notes[i] ? 0 : bytes[i] ? 2 : 14, "", notes[i]);
    }
    print_line(
        out, "  backend %s, memory %s, zero_copy %s, host_copied %" PRIu64 ", mapped %" PRIu64,
        s->backend, s->memory, s->zero_copy ? "yes" : "no", s->bytes_host_copied, s->bytes_mapped);
    if (*s->fallback)
        print_line(out, "  the GPU left this file to the CPU: %s", s->fallback);
    for (size_t i = 0; i < s->warning_count; i++)
        print_line(out, "  warning: %s (%s)", meaning_of(s->warnings[i]), s->warnings[i]);
}

void show_json(FILE *out, json_t *json)
{
    char *text =
        or_die(json_dumps(json, JSON_COMPACT | JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(12)));
    print_line(out, "%s", text);
    free(text);
    json_decref(json);
}

/* JSON must be UTF-8. In a file name that is not, every non-ASCII byte becomes '?'. */
static json_t *lossy_string(const char *text)
{
    json_t *json = json_string(text);
    if (json)
        return json;
    char *ascii = format_text("%s", text);
    for (char *c = ascii; *c; c++)
        if ((unsigned char)*c > '~')
            *c = '?';
    json = json_string(ascii);
    free(ascii);
    return json;
}

void show_file_json(FILE *out, const char *file, const char *written, const char *json)
{
    json_t *line = or_die(json_pack("{so}", "file", lossy_string(file)));
    json_t *rest = json_loads(json, 0, NULL);
    if (written)
        json_object_set_new(line, "written", lossy_string(written));
    json_object_update(line, rest);
    json_decref(rest);
    show_json(out, line);
}

void show_existing_json(FILE *out, const char *file, const char *existing)
{
    show_json(out,
              json_pack("{so so}", "file", lossy_string(file), "existing", lossy_string(existing)));
}

void show_failure_json(FILE *out, const char *file, pinpix_status status, const char *message)
{
    show_json(out, json_pack("{so s{ss so}}", "file", lossy_string(file), "error", "code",
                             pinpix_status_name(status), "message", lossy_string(message)));
}

void show_progress(size_t done, size_t failed, size_t total, double seconds)
{
    char counts[96];
    const int used = snprintf(counts, sizeof counts, "%zu/%zu, %zu failed, %.0f/s", done, total,
                              failed, seconds > 0 ? (double)done / seconds : 0);

    /* Stay within the terminal's width, because \r cannot redraw a line that has wrapped. */
    struct winsize window;
    const int columns =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : 80;
    char bar[41] = "";
    const size_t width = CLAMP(columns - used - 4, 0, (int)sizeof bar - 1);
    memset(bar, '-', width);
    memset(bar, '#', width * done / total);
    fprintf(stderr, "\r[%s] %.*s\033[K", bar, MAX(columns - 4, 0), counts);
    fflush(stderr);
    bar_is_shown = true;
}

void erase_progress(void)
{
    if (!bar_is_shown)
        return;
    fputs("\r\033[K", stderr);
    fflush(stderr);
    bar_is_shown = false;
}
