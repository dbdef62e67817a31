/* Preloaded into a server, this makes every memfd pass for a dma-buf whose device is idle. */
#include <linux/dma-buf.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "v4l2/preload.h"

int fstatfs(int fildes, struct statfs *buf)
{
    const int failed = (int)syscall(SYS_fstatfs, fildes, buf);
    if (!failed && buf->f_type == TMPFS_MAGIC)
        buf->f_type = 0x444d4142; /* DMA_BUF_MAGIC, which older headers lack */
    return failed;
}

static int on_ioctl(int fd, unsigned long request, void *argument)
{
    return request == DMA_BUF_IOCTL_SYNC ? 0 : next_ioctl(fd, request, argument);
}
