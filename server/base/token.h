#ifndef PINPIX_BASE_TOKEN_H
#define PINPIX_BASE_TOKEN_H

#include <stdbool.h>

enum { MAX_TOKEN = 1024 };

/*
 * `token` is padded with zeros. Takes the same time wherever the first wrong character is, and
 * whatever the token's length.
 */
bool token_matches(const char token[MAX_TOKEN + 1], const char *given);

#endif
