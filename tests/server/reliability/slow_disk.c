/*
 * Preloaded into a server, this stands in for a slow disk. While the file SLOW_DISK exists, pread()
 * waits if its own file has the sticky bit. Each call that waits adds a byte to SLOW_DISK.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    const char *path = getenv("SLOW_DISK");
    struct stat info;
    const int gate = path && fstat(fd, &info) == 0 && info.st_mode & S_ISVTX
                         ? open(path, O_WRONLY | O_APPEND)
                         : -1;
    if (gate >= 0) {
        (void)!write(gate, "x", 1);
        close(gate);
        while (access(path, F_OK) == 0)
            usleep(10000);
    }
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}
