#include "self_test/buffers.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "frames/shared.h"

static int new_memfd(uint64_t size)
{
    const int fd = memfd_create("pinpix-self-test", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || (ftruncate(fd, (off_t)size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0))
        return fd;
    close(fd);
    return -1;
}

/* As a client would get it, but without waiting for room: nobody else uses this pool. */
static struct shared_buffer *make_buffer(struct engine *engine, bool on_device, uint64_t size,
                                         struct error *err)
{
    const int fd = on_device ? -1 : new_memfd(size);
    if (!on_device && fd < 0) {
        error_set(err, STATUS_INTERNAL, "cannot make a memfd: %s", strerror(errno));
        return NULL;
    }
    struct shared_buffer *shared = shared_new(engine, fd, size, err);
    if (shared && shared_open(shared, err))
        return shared;
    shared_drop(shared);
    return NULL;
}

/*
 * Makes a frame's result in the second buffer, and then reads that as a frame again. That is the
 * only way to see a result in GPU memory, and it tries the buffer as an input too.
 */
static bool round_trip(struct engine *engine, const struct trials *trials, struct buffer *input,
                       struct buffer *target, struct stats *stats, struct error *err)
{
    const struct trial *frame = &trials->at[TRIAL_CAMERA_FRAME];
    struct trial read_back = trials->at[TRIAL_READ_BACK];
    struct stats ignored;
    read_back.expected = frame->expected;
    memcpy(input->data, frame->input.data, frame->input.size);
    return trial_check(engine, frame, (struct trial_buffers){input, target}, stats, err) &&
           trial_check(engine, &read_back, (struct trial_buffers){target, NULL}, &ignored, err);
}

static bool try_kind(struct engine *engine, const struct trials *trials, const char *name,
                     bool to_device, FILE *out)
{
    const struct trial *frame = &trials->at[TRIAL_CAMERA_FRAME];
    struct error err;
    struct stats stats;
    struct shared_buffer *input = make_buffer(engine, false, frame->input.size, &err);
    struct shared_buffer *target =
        input ? make_buffer(engine, to_device, frame->expected.size, &err) : NULL;
    const bool ok =
        target && round_trip(engine, trials, &input->buffer, &target->buffer, &stats, &err);

    if (ok)
        fprintf(out, "%-18s agrees; the frame is %s, and the result is %s\n", name,
                stats.h2d || stats.host_copied ? "copied" : "zero-copy",
                stats.d2h ? "copied" : "zero-copy");
    else
        fprintf(out, "%-18s FAILED: %s\n", name, err.message);
    shared_drop(input);
    shared_drop(target);
    return ok;
}

bool buffers_try(struct engine *engine, const struct trials *trials, FILE *out)
{
    bool ok = try_kind(engine, trials, "Shared buffers", false, out);

    struct device_export export;
    struct error why;
    if (backend_plan_export(engine->backend, 1, &export, &why))
        ok &= try_kind(engine, trials, "Shared to device", true, out);
    else
        fprintf(out, "%-18s not available: %s\n", "Device buffers", why.message);
    return ok;
}
