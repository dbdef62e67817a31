/* The library is a guest in its process. These shield the calling thread, and change no other. */
#ifndef PINPIX_CLIENT_GUEST_H
#define PINPIX_CLIENT_GUEST_H

#include <locale.h>
#include <signal.h>
#include <stdbool.h>

/* Between these two, numbers are printed and parsed with a decimal point. */
locale_t guest_enter_c_locale(void);
void guest_leave_c_locale(locale_t previous);

struct sigpipe_hold {
    sigset_t mask;
    bool was_pending;
};

/* A SIGPIPE raised between these two is discarded. TLS libraries write without MSG_NOSIGNAL. */
void guest_hold_sigpipe(struct sigpipe_hold *hold);
void guest_release_sigpipe(const struct sigpipe_hold *hold);

/* strerror() for any thread. The text lasts to the end of the enclosing block. */
#define ERRNO_TEXT(number) strerror_r(number, (char[64]){0}, 64)

#endif
