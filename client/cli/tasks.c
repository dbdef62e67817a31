#include "cli/tasks.h"

#include <endian.h>
#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/paths.h"
#include "cli/show.h"
#include "cli/store.h"

/* `file` is NULL if there is none to be found. */
static void add(struct tasks *tasks, const char *path, size_t name_offset, const struct stat *file)
{
    if (file)
        store_protect_file(file);
    if (tasks->count == tasks->capacity) {
        tasks->capacity = 2 * tasks->capacity + 16;
        tasks->at = or_die(realloc(tasks->at, tasks->capacity * sizeof *tasks->at));
    }
    char *copy = format_text("%s", path);
    tasks->at[tasks->count++] =
        (struct task){.path = copy, .name = copy + name_offset, .size = file ? file->st_size : 0};
}

/* Adds a folder's images. Skips hidden names, and the output folder with any earlier results. */
static void walk(struct tasks *tasks, char *folder, const struct options *options)
{
    FTS *tree = or_die(fts_open((char *[]){folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL));
    const size_t length = strlen(folder), skip = length + (folder[length - 1] != '/');
    struct stat output;
    const bool output_exists = stat(options->output, &output) == 0;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        const int kind = entry->fts_info;
        const bool inside = entry->fts_level > FTS_ROOTLEVEL;
        if (inside && (entry->fts_name[0] == '.' ||
                       (kind == FTS_D && output_exists && is_same_file(entry->fts_statp, &output))))
            fts_set(tree, entry, FTS_SKIP);
        else if (kind == FTS_DNR || kind == FTS_ERR) /* reading it will fail, and report why */
            add(tasks, entry->fts_path, inside ? skip : 0, NULL);
        else if (!inside || (kind != FTS_F && kind != FTS_SLNONE && kind != FTS_NS))
            continue;
        else if (options->checked.src_format || path_looks_like_image(entry->fts_name))
            add(tasks, entry->fts_path, skip, kind == FTS_F ? entry->fts_statp : NULL);
        else
            tasks->skipped++;
    }
    fts_close(tree);
}

/* A stem is a name without its extension. The number of a frame such as cam.001 is no extension. */
static size_t stem_size(const struct task *task)
{
    const char *dot = path_extension(task->name);
    const size_t digits = *dot ? strspn(dot + 1, "0123456789") : 0;
    return digits && !dot[1 + digits] ? strlen(task->name) : (size_t)(dot - task->name);
}

static int compare_stems(const struct task *a, const struct task *b)
{
    const size_t first = stem_size(a), second = stem_size(b);
    const int order = memcmp(a->name, b->name, MIN(first, second));
    return order ? order : (first > second) - (first < second);
}

static int compare_stems_then_names(const void *first, const void *second)
{
    const struct task *a = first, *b = second;
    const int order = compare_stems(a, b);
    return order ? order : strcmp(a->name, b->name);
}

enum format task_expected_format(const struct task *task, const struct options *options)
{
    const struct params *params = &options->checked;
    if (params->format == FORMAT_BY_ACCEPT)
        return FORMAT_AUTO;
    if (params->format || params->src_format)
        return params->format ? params->format : FORMAT_JPEG;
    const enum format own = path_format(task->name);
    return format_is_tensor(own) || own == FORMAT_AVIF ? FORMAT_AUTO : own;
}

/* Whether its result's name begins with all of its own. Otherwise it loses its extension. */
static bool keeps_name(const struct task *task, const struct options *options)
{
    const enum format own = path_format(task->name);
    return own && own == task_expected_format(task, options);
}

/* The tasks have one stem. If any loses its extension, its result could be taken for another's. */
static void find_rivals(struct task *first, struct task *end, const struct options *options)
{
    struct task *renamed = first;
    while (renamed < end && keeps_name(renamed, options))
        renamed++;
    for (struct task *task = first; renamed < end && task < end; task++)
        if (task != renamed) {
            task->rival = renamed->path;
            renamed->rival = task->path;
        }
}

/* Sorts the tasks, and sets their rivals. Exits if two have the same name. */
static void check_names(struct tasks *tasks, const struct options *options)
{
    qsort(tasks->at, tasks->count, sizeof *tasks->at, compare_stems_then_names);
    const struct task *last = tasks->at + tasks->count - 1;
    for (struct task *first = tasks->at, *a = first; a <= last; a++) {
        if (a < last && strcmp(a->name, a[1].name) == 0)
            die(EXIT_USAGE, "the results of %s and %s would have the same name", a->path,
                a[1].path);
        if (a == last || compare_stems(a, a + 1) != 0) {
            find_rivals(first, a + 1, options);
            first = a + 1;
        }
    }
}

/*
 * The output must be a folder, or a name that is free and is plainly meant for one. The messages
 * name the last input, since that may be a stray word, as in `-q 80`.
 */
static void check_folder(const struct options *options)
{
    const char *output = options->output, *last = options->files[options->file_count - 1];
    const char *others = options->file_count > 1 ? "several inputs, the last being " : "";
    if (path_is_folder(output))
        return;
    if (path_is_stdio(output) || access(output, F_OK) == 0)
        die(EXIT_USAGE, "the results of %s'%s' go to a folder, and %s is not one", others, last,
            output);
    if (path_format(output) || path_looks_like_image(output))
        die(EXIT_USAGE,
            "the results of %s'%s' go to a folder, but %s names a file; for a folder of that name, "
            "end it with a /",
            others, last, output);
}

void tasks_list(struct tasks *tasks, const struct options *options)
{
    *tasks = (struct tasks){
        .to_folder = paths_go_to_folder(options->files, options->file_count, options->output)};
    if (tasks->to_folder)
        check_folder(options);

    for (int i = 0; i < options->file_count; i++) {
        char *path = options->files[i];
        if (tasks->to_folder && path_is_stdio(path))
            die(EXIT_USAGE, "standard input has no name, so its result cannot go to a folder");
        struct stat file;
        const bool exists = path_status(path, STDIN_FILENO, &file);
        if (exists && S_ISDIR(file.st_mode) && !path_is_stdio(path))
            walk(tasks, path, options);
        else
            add(tasks, path, path_basename(path) - path, exists ? &file : NULL);
    }
    if (!tasks->count)
        die(EXIT_FAILURE, "there are no images in %s", options->files[0]);
    check_names(tasks, options);
}

void tasks_free(struct tasks *tasks)
{
    for (size_t i = 0; i < tasks->count; i++) {
        free(tasks->at[i].path);
        free(tasks->at[i].failure);
    }
    free(tasks->at);
}

char *task_destination(const struct tasks *tasks, const struct task *task,
                       const struct options *options, const char *format)
{
    const char *output = options->output;
    if (!tasks->to_folder)
        return format_text("%s", output);
    const char *slash = *path_basename(output) ? "/" : "";
    const char *own = result_format(path_format(task->name))->name;
    if (own && strcmp(own, format) == 0)
        return format_text("%s%s%s", output, slash, task->name);

    /* The format comes from the server. Drop any slashes, so that the path stays in the folder. */
    const char *extension = path_basename(extension_for_format(format));
    const size_t kept = keeps_name(task, options) ? strlen(task->name) : stem_size(task);
    return format_text("%s%s%.*s.%s", output, slash, (int)kept, task->name, extension);
}

/* Reads the run's only stream. Its bytes stay until the program ends. */
static struct bytes read_stream(FILE *stream, const char *name)
{
    static uint8_t *data;
    static size_t size;
    for (size_t capacity = 0; !feof(stream);) {
        if (size == capacity)
            data = or_die(realloc(data, capacity = 2 * capacity + MIB));
        size += fread(data + size, 1, capacity - size, stream);
        if (ferror(stream))
            die(EXIT_FAILURE, "cannot read %s: %s", stream == stdin ? "standard input" : name,
                strerror(errno));
    }
    return (struct bytes){data, size};
}

/* Opening /dev/stdin would fail for a socket, and would rewind a file that is partly read. */
pinpix_status add_input(pinpix_request *request, const char *path)
{
    if (!path_is_stdio(path))
        return pinpix_input_file(request, path);
    const struct bytes input = read_stream(stdin, path);
    return pinpix_input_memory(request, input.data, input.size);
}

/* Finds the first picture's chunk. In an animation, it follows the header of an ANMF chunk. */
static bool is_lossless_webp(struct bytes file)
{
    if (file.size < 12 || memcmp(file.data, "RIFF", 4) != 0 ||
        memcmp(file.data + 8, "WEBP", 4) != 0)
        return false;
    for (uint64_t at = 12; at + 8 <= file.size;) {
        const uint8_t *chunk = file.data + at;
        if (memcmp(chunk, "VP8", 3) == 0 && chunk[3] != 'X')
            return chunk[3] == 'L';
        uint32_t size;
        memcpy(&size, chunk + 4, sizeof size);
        at += 8 + (memcmp(chunk, "ANMF", 4) == 0 ? 16 : (le32toh(size) + 1ULL) / 2 * 2);
    }
    return false;
}

pinpix_status add_input_keeping_lossless(pinpix_request *request, const char *path,
                                         pinpix_params *params)
{
    FILE *stream = path_is_stdio(path) ? stdin : fopen(path, "rb");
    if (!stream)
        return add_input(request, path); /* which says why */
    const struct bytes input = read_stream(stream, path);
    if (stream != stdin)
        fclose(stream);
    if (is_lossless_webp(input))
        pinpix_set_text(params, "lossless", "true");
    return pinpix_input_memory(request, input.data, input.size);
}
