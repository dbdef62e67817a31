/*
 * The PNG decoder's kernels, under tests/kernels/emulator.cpp. They must stay within their memory,
 * and either give libpng's pixels, or fall back and give zeros.
 */
#include "fuzz/fuzz.h"
#include "kernels/png_decoding.h"

static void compare(struct bytes file)
{
    struct png_trial trial = {.file = file};
    png_run_trials(&trial, 1, 100000);
    REQUIRE(!trial.was_taken || trial.is_right);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return try_png(data, size, compare);
}
