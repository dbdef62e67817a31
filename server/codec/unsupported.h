#ifndef PINPIX_CODEC_UNSUPPORTED_H
#define PINPIX_CODEC_UNSUPPORTED_H

#include "common/status.h"

/* Fills `err` for bytes that no codec knows: what they seem to be, and what is accepted. */
void unsupported_explain(struct bytes file, struct error *err);

#endif
