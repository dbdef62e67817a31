/* Netpbm: PBM, PGM and PPM, in ASCII (P1 to P3) and binary (P4 to P6), and PAM (P7). */
#include "base/bytes.h"
#include "codec/checks.h"
#include "codec/codec.h"
#include "codec/samples.h"

enum { LARGEST_MAXVAL = 65535 };

struct header {
    uint64_t width, height, channels, maxval;
    struct levels levels; /* 0 to maxval */
    bool is_ascii;
    bool is_bitmap; /* PBM: one bit a pixel, and 1 is black */
    struct bytes data;
};

static bool is_space(int c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(int c)
{
    return c >= '0' && c <= '9';
}

/* The next byte, or -1 at the end. */
static int peek(const struct bytes *rest)
{
    return rest->size ? *rest->data : -1;
}

static void skip_to_line_end(struct bytes *rest)
{
    while (rest->size && peek(rest) != '\n' && peek(rest) != '\r')
        *rest = bytes_after(*rest, 1);
}

static void skip_space_and_comments(struct bytes *rest)
{
    while (is_space(peek(rest)) || peek(rest) == '#') {
        if (peek(rest) == '#')
            skip_to_line_end(rest);
        else
            *rest = bytes_after(*rest, 1);
    }
}

/* Returns false if there is no digit. A huge number is clamped, far above any valid value. */
static bool read_number(struct bytes *rest, size_t max_digits, uint64_t *value)
{
    size_t digits = 0;
    skip_space_and_comments(rest);
    for (*value = 0; digits < max_digits && is_digit(peek(rest)); digits++) {
        *value = MIN(*value * 10 + (peek(rest) - '0'), UINT64_MAX / 16);
        *rest = bytes_after(*rest, 1);
    }
    return digits > 0;
}

static bool read_pnm_fields(struct header *h)
{
    return read_number(&h->data, SIZE_MAX, &h->width) &&
           read_number(&h->data, SIZE_MAX, &h->height) &&
           (h->is_bitmap || read_number(&h->data, SIZE_MAX, &h->maxval));
}

static bool skip_word(struct bytes *rest, const char *word)
{
    const size_t size = strlen(word);
    if (rest->size < size || memcmp(rest->data, word, size) != 0)
        return false;
    *rest = bytes_after(*rest, size);
    return true;
}

static bool read_pam_fields(struct header *h, bool *is_cmyk)
{
    for (struct bytes *rest = &h->data;
         skip_space_and_comments(rest), !skip_word(rest, "ENDHDR");) {
        uint64_t *field = skip_word(rest, "WIDTH")    ? &h->width
                          : skip_word(rest, "HEIGHT") ? &h->height
                          : skip_word(rest, "DEPTH")  ? &h->channels
                          : skip_word(rest, "MAXVAL") ? &h->maxval
                                                      : NULL;
        if (field ? !read_number(rest, SIZE_MAX, field) : !skip_word(rest, "TUPLTYPE"))
            return false;
        *is_cmyk |= skip_word(rest, " CMYK");
        if (!field)
            skip_to_line_end(rest);
    }
    return true;
}

static bool report_failure(struct bytes rest, struct error *err)
{
    if (!rest.size)
        return codec_truncated("PNM", err);
    return FAIL(err, STATUS_BAD_IMAGE,
                "the PNM is damaged: byte 0x%02x stands where a number should", peek(&rest));
}

static bool read_header(struct bytes file, struct header *h, struct error *err)
{
    const int kind = file.data[1] - '0';
    bool is_cmyk = false;
    *h = (struct header){
        .channels = kind == 3 || kind == 6 ? 3 : 1,
        .maxval = 1,
        .is_ascii = kind <= 3,
        .is_bitmap = kind == 1 || kind == 4,
        .data = bytes_after(file, 2),
    };
    if (!(kind == 7 ? read_pam_fields(h, &is_cmyk) : read_pnm_fields(h)))
        return report_failure(h->data, err);
    if (h->maxval < 1 || h->maxval > LARGEST_MAXVAL)
        return FAIL(err, STATUS_BAD_IMAGE, "the PNM's maxval is not from 1 to %d", LARGEST_MAXVAL);
    h->levels = levels_between(0, (int)h->maxval);
    if (is_cmyk || h->channels < 1 || h->channels > 4)
        return FAIL(err, STATUS_UNSUPPORTED_FORMAT,
                    "a PAM must be grey or RGB, with or without alpha, and not CMYK or deeper");
    if (peek(&h->data) == '#')
        skip_to_line_end(&h->data);
    return true;
}

static bool sniff(struct bytes file)
{
    return file.size >= 3 && file.data[0] == 'P' && file.data[1] >= '1' && file.data[1] <= '7' &&
           (is_space(file.data[2]) || file.data[2] == '#');
}

static int binary_sample_bits(const struct header *h)
{
    return h->is_bitmap ? 1 : h->maxval > 255 ? 16 : 8;
}

static size_t binary_pitch(const struct header *h)
{
    return DIV_UP(h->width * h->channels * binary_sample_bits(h), 8);
}

/* A binary file may hold several images, one straight after the other. */
static bool has_more_images(const struct header *h)
{
    const size_t end = 1 + binary_pitch(h) * h->height;
    return !h->is_ascii && end < h->data.size && sniff(bytes_after(h->data, end));
}

static bool probe(struct bytes file, struct source *source, struct error *err)
{
    static const enum pixel_format formats[] = {PIXEL_GRAY, PIXEL_GRAY_ALPHA, PIXEL_RGB,
                                                PIXEL_RGBA};
    struct header h;
    if (!read_header(file, &h, err))
        return false;
    source->pixels = formats[h.channels - 1];
    source->bit_depth = 32 - __builtin_clz((unsigned)h.maxval);
    if (h.channels == 1 || (h.channels == 2 && source->bit_depth > 8))
        source->levels.white = (int)h.maxval;
    source->has_more_frames = has_more_images(&h);
    return codec_set_size(source, h.width, h.height, err);
}

static bool read_ascii(struct header *h, const struct decoding *d, struct error *err)
{
    const struct levels levels = decode_levels(d->decode, h->levels); /* never with alpha */
    for (size_t y = 0; y < h->height && !is_cancelled(d->cancelled); y++) {
        uint8_t *row = view_row(&d->view, 0, y);
        for (size_t i = 0; i < h->width * h->channels; i++) {
            uint64_t value;
            if (!read_number(&h->data, h->is_bitmap ? 1 : SIZE_MAX, &value))
                return report_failure(h->data, err);
            if (d->view.layout.format == PIXEL_GRAY16)
                ((uint16_t *)row)[i] = (uint16_t)MIN(value, h->maxval);
            else
                row[i] = (uint8_t)levels_to_byte(levels, h->is_bitmap ? !value
                                                                      : (int)MIN(value, h->maxval));
        }
    }
    return true;
}

static bool read_binary(const struct header *h, struct decoding *d, struct error *err)
{
    const int bits = binary_sample_bits(h);
    const size_t count = h->width * h->channels, pitch = binary_pitch(h);
    const size_t size = pitch * h->height;

    /*
     * One whitespace byte ends the header, but some writers use CRLF. The LF could also be the
     * first sample, so skip it only if the file's length then fits exactly.
     */
    const size_t gap = BYTES_HAVE(h->data, 0, "\r\n") && h->data.size == size + 2 ? 2 : 1;
    if (h->data.size < gap + size)
        return codec_truncated("PNM", err);

    /* Grey and alpha are read apart if they are not treated alike. Else a row is one run. */
    const size_t kept = format_channels(d->view.layout.format);
    const bool as_words = d->view.layout.format == PIXEL_GRAY16;
    const size_t step = kept < h->channels || d->decode->window.span ? h->channels : 1;
    const size_t runs = MIN(step, kept);
    const struct levels color = decode_levels(d->decode, h->levels);
    for (size_t y = 0; y < h->height && !is_cancelled(d->cancelled); y++) {
        uint8_t *row = view_row(&d->view, 0, y);
        const uint8_t *stored = h->data.data + gap + y * pitch;
        const struct samples from[] = {{stored, bits, color, .step = step},
                                       {stored, bits, h->levels, .first = 1, .step = step}};
        if (as_words)
            samples_read_words(from, step == 2 ? from + 1 : NULL, d->decode, row, h->width);
        else
            for (size_t c = 0; c < runs; c++)
                samples_read(&from[c], row + c, runs, count / step);
        for (size_t i = 0; h->is_bitmap && i < count; i++)
            row[i] ^= 255;
    }
    d->host_copied += count * h->height;
    return true;
}

static bool decode(struct decoding *decoding, struct error *err)
{
    struct header h;
    return read_header(decoding->file, &h, err) &&
           (h.is_ascii ? read_ascii(&h, decoding, err) : read_binary(&h, decoding, err));
}

const struct codec pnm_codec = {
    .name = "pnm",
    .library = "pinpix",
    .speed = {.decode_byte = 1, .decode_pixel = 2},
    .sniff = sniff,
    .probe = probe,
    .decode = decode,
};
