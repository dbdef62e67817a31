#include <stdlib.h>

#include "base/bytes.h"
#include "codec/exif.h"
#include "codec/jpeg.h"
#include "codec/profile.h"

enum { START_OF_SCAN = 0xda, MAX_PIECES = 255 };

/* Steps to the next segment before the first scan. Like libjpeg, it passes over stray bytes. */
static int next_segment(struct bytes *rest, struct bytes *segment)
{
    for (; rest->size >= 4; *rest = bytes_after(*rest, 1)) {
        const int marker = rest->data[1];
        const bool has_length =
            marker >= 0xc0 && marker != 0xff && (marker < 0xd0 || marker > 0xd9);
        if (rest->data[0] != 0xff || !has_length)
            continue;

        const size_t length = MAX(read_be16(rest->data + 2), 2);
        if (marker == START_OF_SCAN || length > rest->size - 2)
            break;
        *segment = (struct bytes){rest->data + 4, length - 2};
        *rest = bytes_after(*rest, 2 + length);
        return marker;
    }
    return 0;
}

static void join_profile(const struct bytes pieces[], int count, struct source *source,
                         enum profile_space space)
{
    size_t size = 0;
    for (int i = 1; i <= count; i++) {
        if (!pieces[i].data)
            return;
        size += pieces[i].size;
    }
    uint8_t *whole = size && size <= MAX_PROFILE_SIZE ? malloc(size) : NULL;
    if (!whole)
        return;
    size = 0;
    for (int i = 1; i <= count; i++) {
        memcpy(whole + size, pieces[i].data, pieces[i].size);
        size += pieces[i].size;
    }
    profile_attach(source, (struct bytes){whole, size}, space);
    free(whole);
}

void jpeg_read_metadata(struct bytes file, struct source *source, enum profile_space space)
{
    struct bytes pieces[MAX_PIECES + 1] = {{0}}, segment;
    int piece_count = 0;
    bool seen_exif = false;

    for (int marker; (marker = next_segment(&file, &segment));) {
        if (marker == JPEG_APP0 + 1 && !seen_exif && BYTES_HAVE(segment, 0, "Exif\0\0")) {
            source->orientation = exif_orientation(segment);
            seen_exif = true;
        } else if (marker == JPEG_APP0 + 2 && segment.size >= JPEG_PROFILE_HEAD &&
                   BYTES_HAVE(segment, 0, JPEG_PROFILE_TAG)) {
            pieces[segment.data[JPEG_PROFILE_HEAD - 2]] = bytes_after(segment, JPEG_PROFILE_HEAD);
            piece_count = segment.data[JPEG_PROFILE_HEAD - 1];
        }
    }
    join_profile(pieces, piece_count, source, space);
}
