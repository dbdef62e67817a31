/*
 * pinpix names a result only once it is whole, so its own crash leaves no partial one. But a power
 * cut can leave such a file empty, short or full of zeros, and other programs write in place.
 */
#include "cli/existing.h"

#include <endian.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/paths.h"
#include "cli/show.h"
#include "cli/store.h"

enum { HEAD_SIZE = 128 /* the server's .npy header */, TAIL_SIZE = 8 };

/* A file's two ends. What a short file lacks is zeros. */
struct ends {
    uint64_t size;
    char head[HEAD_SIZE + 1], tail[TAIL_SIZE];
    bool is_cut_avif;
};

/* An AVIF file is a list of boxes, each with its size and type. "mdat" holds the pixels. */
static bool lacks_pixel_box(int fd, uint64_t file_size)
{
    struct {
        uint32_t size;
        char type[4];
    } box;
    for (uint64_t at = 0; pread(fd, &box, sizeof box, (off_t)at) == sizeof box && box.size;) {
        at += be32toh(box.size);
        if (memcmp(box.type, "mdat", 4) == 0)
            return at > file_size;
    }
    return true;
}

static bool read_ends(const char *path, struct ends *file)
{
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return false;
    *file = (struct ends){.size = info.st_size};
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const size_t tail = MIN(file->size, TAIL_SIZE);
    const bool ok = read(fd, file->head, HEAD_SIZE) >= 0 &&
                    pread(fd, file->tail + TAIL_SIZE - tail, tail, info.st_size - (off_t)tail) >= 0;
    file->is_cut_avif = file->size > 4 &&
                        memcmp(file->head + 4, "ftypavif", MIN(file->size - 4, 8)) == 0 &&
                        lacks_pixel_box(fd, file->size);
    close(fd);
    return ok;
}

/* Also true for a file that ends within the signature. */
static bool begins_with(const struct ends *file, const char *signature)
{
    return memcmp(file->head, signature, MIN(file->size, strlen(signature))) == 0;
}

static bool ends_with(const struct ends *file, const char *trailer)
{
    return memcmp(file->tail + TAIL_SIZE - strlen(trailer), trailer, strlen(trailer)) == 0;
}

static uint64_t riff_size(const struct ends *file)
{
    const uint8_t *size = (const uint8_t *)file->head + 4;
    return 8 + (size[0] | size[1] << 8 | size[2] << 16 | (uint64_t)size[3] << 24);
}

/* From a header such as {'descr': '<f4', 'fortran_order': False, 'shape': (3, 224, 224)}. */
static uint64_t npy_size(const struct ends *file)
{
    const char *text = file->head + 10; /* after the signature, the version and the length */
    const char *type = strpbrk(text, "<|");
    char *at = strchr(text, '(');
    if (!type || !type[1] || !at)
        return HEAD_SIZE;
    uint64_t size = strtoull(type + 2, NULL, 10);
    while (*at == '(' || *at == ',')
        size *= strtoull(at + 1, &at, 10);
    return HEAD_SIZE + size;
}

static bool is_cut_short(const struct ends *file)
{
    static const char zeros[HEAD_SIZE];
    if (memcmp(file->head, zeros, HEAD_SIZE) == 0 || file->is_cut_avif)
        return true;
    if (begins_with(file, "\xff\xd8"))
        return !ends_with(file, "\xff\xd9");
    if (begins_with(file, "\x89PNG"))
        return !ends_with(file, "IEND\xae\x42\x60\x82");
    if (begins_with(file, "RIFF"))
        return file->size < riff_size(file);
    if (begins_with(file, "\x93NUMPY"))
        return file->size < npy_size(file);
    return false; /* something else, which is not ours to replace */
}

bool existing_is_whole(const char *path, uint64_t raw_size)
{
    struct ends file;
    return !store_is_protected(path) && read_ends(path, &file) &&
           (raw_size ? file.size >= raw_size : !is_cut_short(&file));
}

/* The size of a raw result that fills its box, which no other exceeds. 0 if it has no such box. */
static uint64_t largest_raw_size(const struct params *p)
{
    const bool is_bounded = params_fill_box(p) || !p->multiple;
    uint64_t size = p->dtype == DTYPE_F32 ? 4 : p->dtype == DTYPE_U8 ? 1 : 2;
    int shape[4];
    for (int axis = params_shape(p, p->width, p->height, shape); axis-- > 0;)
        size *= shape[axis];
    return is_bounded && p->width ? size : 0;
}

static char *find_as(enum format format, const struct tasks *tasks, const struct task *task,
                     const struct options *options)
{
    const uint64_t raw_size = format == FORMAT_RAW ? largest_raw_size(&options->checked) : 0;
    if (format == FORMAT_RAW && !raw_size)
        return NULL;
    char *path = task_destination(tasks, task, options, result_format(format)->name);
    if (existing_is_whole(path, raw_size))
        return path;
    free(path);
    return NULL;
}

char *existing_find(const struct tasks *tasks, const struct task *task,
                    const struct options *options)
{
    const enum format expected = task_expected_format(task, options);
    if (expected)
        return find_as(expected, tasks, task, options);

    /* For a source that does not keep its format, the server chooses PNG or JPEG. */
    char *path = find_as(FORMAT_PNG, tasks, task, options);
    return path ? path : find_as(FORMAT_JPEG, tasks, task, options);
}
