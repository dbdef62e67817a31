/* The scenarios for pinpix_client_fd(). They call pinpix_wait() only when it is readable. */
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "checks.h"

/* The first only ends a hang. The second is longer than any timer that a scenario leaves behind. */
enum { PATIENCE_MS = 100000, QUIET_MS = 250 };

static int wake_ups;

/* The caller keeps `fd` from the start, because asking for it again brings it up to date. */
static pinpix_request *next_finished(int fd)
{
    pinpix_request *done;
    do {
        CHECK(poll(&(struct pollfd){fd, POLLIN, 0}, 1, PATIENCE_MS) == 1);
        wake_ups++;
    } while (!(done = pinpix_wait(client, 0)));
    return done;
}

static bool stays_quiet(int fd)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, QUIET_MS) == 0;
}

/* Prints the result, and how often the descriptor woke this program. */
static void one_by_descriptor(char **arguments)
{
    const int fd = pinpix_client_fd(client);
    OK(pinpix_input_file(request, arguments[0]));
    OK(pinpix_submit(request, params));
    CHECK(next_finished(fd) == request && stays_quiet(fd) && pinpix_client_fd(client) == fd);
    print_result(result_of(request, 0));
    printf("%d\n", wake_ups);
}

/* The server never answers, and the time limit is short. */
static void abandoning_stops_the_timer(char **arguments)
{
    const int fd = pinpix_client_fd(client);
    OK(pinpix_input_file(request, arguments[0]));
    OK(pinpix_submit(request, params));
    pinpix_request_reset(request);
    CHECK(stays_quiet(fd));
}

static void descriptor_made_late(char **arguments)
{
    OK(pinpix_input_file(request, arguments[0]));
    OK(pinpix_submit(request, params));

    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}) == 0);
    CHECK(pinpix_client_fd(client) == -1 && error_contains("Too many open files"));
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);

    CHECK(next_finished(pinpix_client_fd(client)) == request);
    OK(pinpix_request_status(request));
}

static pinpix_request *new_shared_request(void)
{
    pinpix_buffer *frame;
    pinpix_request *shared = pinpix_request_new(client, NULL);
    OK(pinpix_buffer_new(client, 64 * 64, &frame));
    OK(pinpix_input_buffer(shared, frame));
    pinpix_set_src_format(params, PINPIX_FRAME_GRAY);
    pinpix_set_src_size(params, 64, 64);
    return shared;
}

/* The pause replaces the server with a new one. */
static void both_transports(char **arguments)
{
    const int fd = pinpix_client_fd(client);
    pinpix_request *shared = new_shared_request();
    OK(pinpix_input_file(request, arguments[0]));
    OK(pinpix_submit(shared, params));
    OK(pinpix_submit(request, NULL));
    for (int i = 0; i < 2; i++)
        OK(pinpix_request_status(next_finished(fd)));
    CHECK(stays_quiet(fd));

    /* A blocking call reads the other request's reply, so no socket is left to tell of it. */
    OK(pinpix_submit(shared, params));
    for (int i = 0; i < 5; i++)
        OK(pinpix_process(request, NULL));
    CHECK(next_finished(fd) == shared);

    /* A child keeps the old connection's socket open, and at its end it stays readable. */
    const pid_t child = fork();
    CHECK(child >= 0);
    if (!child) {
        alarm(PATIENCE_MS / 1000);
        pause();
    }
    pause_for_test();
    const bool noticed = !stays_quiet(fd) && !pinpix_wait(client, 0) && stays_quiet(fd);
    CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child && noticed);

    shared = new_shared_request();
    OK(pinpix_submit(shared, params));
    OK(pinpix_request_status(next_finished(fd)));
}

/*
 * Its first sources fail before they are sent, and so wake nobody. Then the loop is so slow that
 * one call can find all the replies.
 */
static void many_by_descriptor(char **arguments)
{
    enum { COUNT = 40, MISSING = 20 };
    const int fd = pinpix_client_fd(client);
    const void *paths[COUNT];
    size_t sizes[COUNT], ended = 0;
    for (int i = 0; i < COUNT; i++) {
        paths[i] = i < MISSING ? "/nonexistent" : arguments[0];
        sizes[i] = PINPIX_PATH;
    }
    pinpix_many *many = pinpix_many_new(client, params, COUNT, paths, sizes, NULL, NULL, 0);
    OK(pinpix_many_wait(many, 0, &ended));
    CHECK(ended < MISSING); /* the timeout holds for sources that fail at once, too */
    while (ended < COUNT) {
        CHECK(poll(&(struct pollfd){fd, POLLIN, 0}, 1, PATIENCE_MS) == 1);
        usleep(50000);
        OK(pinpix_many_wait(many, 0, &ended));
    }
    OK(pinpix_many_result(many, COUNT - 1)->status);
    pinpix_many_free(many);
}

const struct scenario descriptor_scenarios[] = {
    {"many_by_descriptor", many_by_descriptor},
    {"one_by_descriptor", one_by_descriptor},
    {"abandoning_stops_the_timer", abandoning_stops_the_timer},
    {"descriptor_made_late", descriptor_made_late},
    {"both_transports", both_transports},
    {NULL, NULL},
};
