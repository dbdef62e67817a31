/* JPEG headers alone, for a back end that codes the rest. */
#ifndef PINPIX_CODEC_JPEG_BASELINE_H
#define PINPIX_CODEC_JPEG_BASELINE_H

#include "codec/codec.h"
#include "image/jpeg_header.h"

/* False unless the file is grey or YCbCr of ordinary subsampling, in one Huffman-coded scan. */
bool jpeg_read_baseline(struct bytes file, const struct source *source, struct jpeg_header *header);

/* Writes what the JPEG codec would before the first block. Of the view, it needs only the layout.
 */
bool jpeg_write_baseline(struct encoding *encoding, struct jpeg_header *header, struct error *err);

#endif
