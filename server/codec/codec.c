#include "codec/codec.h"

#include "base/heap.h"
#include "codec/matrix_profile.h"
#include "codec/profile.h"
#include "codec/unsupported.h"

const struct codec *const all_codecs[SOURCE_FORMAT_COUNT] = {
#define SOURCE_FORMAT(name, ...) &name##_codec,
#include "common/format_table.h"
};

static const char *const titles[] = {
#define SOURCE_FORMAT(name, title, ...) title,
#include "common/format_table.h"
};

/* No library needs a block that is this much larger than the file and the codec's own estimate. */
#define BLOCK_ALLOWANCE (32 * MIB)

/* What the heap's guard saw counts for more than what a library made of it. */
static bool end_guard(bool ok, struct error *err)
{
    const enum heap_outcome outcome = heap_guard_end();
    if (outcome == HEAP_RAN_OUT)
        return FAIL(err, STATUS_INTERNAL, "out of memory");
    if (outcome == HEAP_REFUSED)
        return FAIL(err, STATUS_BAD_IMAGE,
                    "the file is damaged: it asks for far more memory than its picture needs");
    return ok;
}

struct source_formats codec_source_formats(void)
{
    struct source_formats formats = {0};
    for (size_t i = 0; i < SOURCE_FORMAT_COUNT; i++) {
        if (all_codecs[i]->is_available && !all_codecs[i]->is_available())
            continue;
        formats.names[formats.count] = all_codecs[i]->name;
        formats.titles[formats.count++] = titles[i];
    }
    return formats;
}

const struct codec *codec_probe(struct bytes file, struct source *source, struct error *err)
{
    for (size_t i = 0; i < SOURCE_FORMAT_COUNT; i++) {
        const struct codec *codec = all_codecs[i];
        if (!codec->sniff(file))
            continue;
        *source = (struct source){
            .format = codec->name,
            .preferred = codec->format ? codec->format : FORMAT_PNG,
            .orientation = 1,
            .bit_depth = 8,
            .scans = 1,
        };
        heap_guard_begin(BLOCK_ALLOWANCE + file.size);
        const bool ok = end_guard(codec->probe(file, source, err), err);
        if (source->profile)
            source->decode_memory += lcms_memory_limit(source->profile_size);
        return ok ? codec : NULL;
    }
    *source = (struct source){0};
    const struct source_formats formats = codec_source_formats();
    unsupported_explain(file, &formats, err);
    return NULL;
}

size_t codec_decode_work(const struct codec *codec, struct bytes file, const struct source *source,
                         const struct decode *decode)
{
    return codec->decode_work ? codec->decode_work(file, source, decode) : 0;
}

static bool apply_profile(const struct decoding *decoding, struct error *err)
{
    const struct source *source = decoding->source;
    if (!decoding->decode->to_srgb || source->profile_space == PROFILE_CMYK)
        return true;
    if (!source->matrix_profile)
        return profile_apply(source, &decoding->view, decoding->cancelled, err);
    matrix_profile_apply(source->matrix_profile, &decoding->view, decoding->cancelled);
    return true;
}

bool codec_decode(const struct codec *codec, struct decoding *decoding, struct error *err)
{
    heap_guard_begin(BLOCK_ALLOWANCE + decoding->file.size +
                     decoding->source->decode_memory * MAX(decoding->threads, 1));
    return end_guard(codec->decode(decoding, err) && apply_profile(decoding, err), err);
}

const struct codec *codec_for_output(enum format format)
{
    for (size_t i = 0; i < SOURCE_FORMAT_COUNT; i++)
        if (all_codecs[i]->encode && all_codecs[i]->format == format)
            return all_codecs[i];
    return NULL;
}

bool codec_can_encode(enum format format)
{
    const struct codec *codec = codec_for_output(format);
    return !codec->can_encode || codec->can_encode();
}
