/* A faster replacement for libjpeg's Huffman decoder and the loop around it, for baseline files. */
#ifndef PINPIX_CODEC_JPEG_HUFFMAN_H
#define PINPIX_CODEC_JPEG_HUFFMAN_H

#include "codec/jpeg/libjpeg.h"
#include "common/util.h"
#include "image/jpeg_header.h"

/* -DLIBJPEG_HUFFMAN leaves it out, to measure what it gains. */
#if JPEG_HAS_KNOWN_INTERNALS && !defined(LIBJPEG_HUFFMAN)
#define JPEG_HAS_OWN_HUFFMAN 1
#else
#define JPEG_HAS_OWN_HUFFMAN 0
#endif

/*
 * Call it after jpeg_start_decompress(), with the header that jpeg_read_baseline_header() gave. It
 * may leave libjpeg's decoder in place, as when the file's tables are too large for ours.
 *
 * If the data later turns out to be irregular, the decoder jumps to the handler of errors.h without
 * filling its error. The caller should then decode the file again with libjpeg alone.
 */
void jpeg_install_huffman_decoder(struct jpeg_decompress_struct *info, struct bytes file,
                                  const struct jpeg_header *header);

#endif
