#include "base/token.h"

#include <string.h>

bool token_matches(const char token[MAX_TOKEN + 1], const char *given)
{
    char padded[MAX_TOKEN + 1] = "";
    memcpy(padded, given, strnlen(given, sizeof padded));
    volatile unsigned char difference = 0;
    for (size_t i = 0; i < sizeof padded; i++)
        difference |= padded[i] ^ token[i];
    return difference == 0;
}
