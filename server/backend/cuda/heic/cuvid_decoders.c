/* Loads libnvcuvid, and keeps its decoders. */
#include <dlfcn.h>
#include <stdlib.h>

#include "backend/cuda/heic/cuvid.h"

/* An upper estimate for one that takes the largest tiles at over 8 bits. */
#define DECODER_MEMORY (48 * MIB)

static bool load(struct video *v, struct error *why)
{
    if (!(v->library = dlopen("libnvcuvid.so.1", RTLD_NOW | RTLD_NODELETE)))
        return FAIL(why, STATUS_INTERNAL, "%s", dlerror());
#define X(name)                                                                                    \
    if (!(v->name = (tcuvid##name *)dlsym(v->library, "cuvid" #name)))                             \
        return FAIL(why, STATUS_INTERNAL, "%s", dlerror());
    CUVID_FUNCTIONS(X)
#undef X
    return true;
}

/* The library uses the thread's context, which the runtime sets only at a call that needs it. */
static bool enter_context(const struct video *v, struct error *err)
{
    return GPU_CALL(v->memory, err, cudaSetDevice, v->memory->device) &&
           GPU_CALL(v->memory, err, cudaFree, NULL);
}

static bool has_engine(const struct video *v, struct error *why)
{
    CUVIDDECODECAPS caps = {.eCodecType = cudaVideoCodec_HEVC,
                            .eChromaFormat = cudaVideoChromaFormat_420};
    return enter_context(v, why) && CUVID_CALL(v, why, GetDecoderCaps, &caps) &&
           (caps.bIsSupported || FAIL(why, STATUS_INTERNAL, "this GPU cannot decode HEVC"));
}

struct video *video_open(const struct gpu_memory *memory, struct error *why)
{
    struct video *v = malloc(sizeof *v);
    if (!v) {
        error_set(why, STATUS_INTERNAL, "out of memory");
        return NULL;
    }
    *v = (struct video){memory, .lock = PTHREAD_MUTEX_INITIALIZER,
                        .returned = PTHREAD_COND_INITIALIZER};
    if (load(v, why) && has_engine(v, why))
        return v;
    video_close(v);
    return NULL;
}

static void destroy(const struct video *v, struct video_decoder *decoder)
{
    if (decoder->handle)
        v->DestroyDecoder(decoder->handle);
    decoder->handle = NULL;
}

void video_close(struct video *v)
{
    if (!v)
        return;
    for (struct video_decoder *d = v->decoders; d < v->decoders + v->count; d++) {
        destroy(v, d);
        if (d->stream)
            cudaStreamDestroy(d->stream);
    }
    if (v->library)
        dlclose(v->library);
    free(v);
}

size_t video_set_limit(struct video *v, unsigned count, size_t bytes)
{
    v->count = MIN(MIN(count, MAX_DECODERS), bytes / DECODER_MEMORY);
    return v->count * DECODER_MEMORY;
}

/* What it takes to use a decoder for a format, from least to most. */
enum change { KEEP, RESIZE, CREATE, REPLACE };

static enum change change_for(const struct video_decoder *d, struct tile_format format)
{
    if (!d->handle)
        return CREATE;
    if (d->format.bits != format.bits)
        return REPLACE;
    return d->format.width == format.width && d->format.height == format.height ? KEEP : RESIZE;
}

static struct video_decoder *best_idle(struct video *v, struct tile_format format)
{
    struct video_decoder *best = NULL;
    for (struct video_decoder *d = v->decoders; d < v->decoders + v->count; d++)
        if (!d->is_lent && (!best || change_for(d, format) < change_for(best, format)))
            best = d;
    return best;
}

static bool create(const struct video *v, struct video_decoder *d, struct tile_format format,
                   struct error *err)
{
    CUVIDDECODECREATEINFO info = {
        .CodecType = cudaVideoCodec_HEVC,
        .ChromaFormat = cudaVideoChromaFormat_420,
        .bitDepthMinus8 = format.bits - 8,
        .OutputFormat = format.bits > 8 ? cudaVideoSurfaceFormat_P016 : cudaVideoSurfaceFormat_NV12,
        .ulCreationFlags = cudaVideoCreate_PreferCUVID,
        .ulWidth = format.width,
        .ulHeight = format.height,
        .ulTargetWidth = format.width,
        .ulTargetHeight = format.height,
        .ulMaxWidth = LARGEST_TILE_SIDE,
        .ulMaxHeight = LARGEST_TILE_SIDE,
        .ulNumDecodeSurfaces = SURFACES,
        .ulNumOutputSurfaces = 1,
    };
    destroy(v, d);
    return (d->stream || GPU_CALL(v->memory, err, cudaStreamCreateWithFlags, &d->stream,
                                  cudaStreamNonBlocking)) &&
           CUVID_CALL(v, err, CreateDecoder, &d->handle, &info);
}

static bool resize(const struct video *v, struct video_decoder *d, struct tile_format format,
                   struct error *err)
{
    CUVIDRECONFIGUREDECODERINFO info = {
        .ulWidth = format.width,
        .ulHeight = format.height,
        .ulTargetWidth = format.width,
        .ulTargetHeight = format.height,
        .ulNumDecodeSurfaces = SURFACES,
        .display_area = {.right = (short)format.width, .bottom = (short)format.height},
    };
    return CUVID_CALL(v, err, ReconfigureDecoder, d->handle, &info);
}

struct video_decoder *video_borrow(struct video *v, struct tile_format format, struct error *err)
{
    struct video_decoder *d;
    pthread_mutex_lock(&v->lock);
    while (!(d = best_idle(v, format)))
        pthread_cond_wait(&v->returned, &v->lock);
    d->is_lent = true;
    pthread_mutex_unlock(&v->lock);

    const enum change change = change_for(d, format);
    d->format = format;
    if (enter_context(v, err) &&
        (change == KEEP || (change == RESIZE ? resize : create)(v, d, format, err)))
        return d;
    destroy(v, d);
    video_return(v, d);
    return NULL;
}

void video_return(struct video *v, struct video_decoder *decoder)
{
    pthread_mutex_lock(&v->lock);
    decoder->is_lent = false;
    pthread_cond_signal(&v->returned);
    pthread_mutex_unlock(&v->lock);
}
