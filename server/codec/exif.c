#include "codec/exif.h"

#include "base/bytes.h"

enum { ENTRY_SIZE = 12, TAG_ORIENTATION = 0x112, TYPE_LONG = 4 };

int exif_orientation(struct bytes exif)
{
    if (BYTES_HAVE(exif, 0, "Exif\0\0"))
        exif = bytes_after(exif, 6);

    const bool little = BYTES_HAVE(exif, 0, "II");
    if (exif.size < 8 || !(little || BYTES_HAVE(exif, 0, "MM")))
        return 1;
    uint32_t (*const read16)(const uint8_t *) = little ? read_le16 : read_be16;
    uint32_t (*const read32)(const uint8_t *) = little ? read_le32 : read_be32;

    /* Only the first directory describes the picture; the second is the thumbnail's. */
    const size_t directory = read32(exif.data + 4);
    if (directory > exif.size - 2)
        return 1;
    const size_t room = (exif.size - directory - 2) / ENTRY_SIZE;
    const size_t count = MIN(read16(exif.data + directory), room);

    for (size_t i = 0; i < count; i++) {
        const uint8_t *entry = exif.data + directory + 2 + i * ENTRY_SIZE;
        if (read16(entry) != TAG_ORIENTATION)
            continue;
        const uint32_t value = (read16(entry + 2) == TYPE_LONG ? read32 : read16)(entry + 8);
        return value >= 1 && value <= 8 ? (int)value : 1;
    }
    return 1;
}
