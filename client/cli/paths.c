#include "cli/paths.h"

#include <strings.h>

bool path_status(const char *path, int stdio_fd, struct stat *file)
{
    return (path_is_stdio(path) ? fstat(stdio_fd, file) : stat(path, file)) == 0;
}

bool path_is_folder(const char *path)
{
    struct stat file_stat;
    return !path_is_stdio(path) && stat(path, &file_stat) == 0 && S_ISDIR(file_stat.st_mode);
}

const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_extension(const char *path)
{
    const char *name = path_basename(path), *dot = strrchr(name, '.');
    return dot && dot != name ? dot : name + strlen(name);
}

static const char *extension_without_dot(const char *path)
{
    const char *extension = path_extension(path);
    return *extension ? extension + 1 : extension;
}

enum format path_format(const char *path)
{
    return result_format_for_extension(extension_without_dot(path));
}

const char *extension_for_format(const char *name)
{
    for (enum format format = FORMAT_AUTO + 1; format < FORMAT_COUNT; format++)
        if (strcmp(result_format(format)->name, name) == 0)
            return result_format(format)->extensions[0];
    return name;
}

bool path_looks_like_image(const char *path)
{
    const char *extension = extension_without_dot(path);
    return is_source_extension(extension) || strcasecmp(extension, "jxl") == 0;
}

bool paths_go_to_folder(char *const *inputs, int count, const char *output)
{
    return count > 1 || path_is_folder(inputs[0]) || path_is_folder(output) ||
           !*path_basename(output);
}
