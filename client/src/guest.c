#include "src/guest.h"

#include <time.h>

locale_t guest_enter_c_locale(void)
{
    /* glibc and musl hand out a static object for "C", so this neither allocates nor fails. */
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

void guest_leave_c_locale(locale_t previous)
{
    freelocale(uselocale(previous));
}

static sigset_t only_sigpipe(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    return set;
}

void guest_hold_sigpipe(struct sigpipe_hold *hold)
{
    const sigset_t set = only_sigpipe();
    sigset_t pending;
    pthread_sigmask(SIG_BLOCK, &set, &hold->mask);
    hold->was_pending = sigismember(&hold->mask, SIGPIPE) && sigpending(&pending) == 0 &&
                        sigismember(&pending, SIGPIPE);
}

void guest_release_sigpipe(const struct sigpipe_hold *hold)
{
    const sigset_t set = only_sigpipe();
    if (!hold->was_pending)
        sigtimedwait(&set, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &hold->mask, NULL);
}
