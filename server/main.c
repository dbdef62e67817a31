/* pinpixd: starts the parts, waits for a signal, and stops them in reverse. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/notify.h"
#include "common/version.h"
#include "config.h"
#include "frames/frames.h"
#include "pipeline/observe.h"
#include "pipeline/watchdog.h"

enum { EXIT_USAGE = 2 };

/* Fixed thresholds: freed pool buffers go back to the system, and codecs' small blocks stay. */
static void tune_malloc(void)
{
    mallopt(M_MMAP_THRESHOLD, 256 * KIB);
    mallopt(M_TRIM_THRESHOLD, 2 * MIB);
}

static void ask_to_stop(void)
{
    kill(getpid(), SIGTERM);
}

static pthread_t main_thread;

static void pass_to_main_thread(int number)
{
    pthread_kill(main_thread, number);
}

/*
 * Leaves the signals that stop us to sigwait(). Later threads, CUDA's included, inherit the mask.
 * Those that a library started as it loaded, as OpenCV's OpenBLAS does, need the handler.
 */
static void hold_signals(sigset_t *stop)
{
    const struct sigaction pass = {.sa_handler = pass_to_main_thread, .sa_flags = SA_RESTART};
    main_thread = pthread_self();
    sigemptyset(stop);
    sigaddset(stop, SIGTERM);
    sigaddset(stop, SIGINT);
    pthread_sigmask(SIG_BLOCK, stop, NULL);
    sigaction(SIGTERM, &pass, NULL);
    sigaction(SIGINT, &pass, NULL);
    signal(SIGPIPE, SIG_IGN);
}

static struct pool *create_pool(const struct config *config, const struct backend *backend)
{
    struct pool_config pool = {.capacity = config->pool_size, .gpu = backend->allocator};
    if (backend->device_memory)
        pool.device_capacity = config->device_pool_size ? config->device_pool_size
                                                        : MIN(backend->device_memory / 4, 8 * GIB);
    return pool_create(&pool);
}

/* Queued, so that a stalled reader of the log cannot hold up the draining. */
static void log_stopping(void)
{
    struct log_record line;
    log_begin(&line, LEVEL_INFO, "stopping");
    log_queue(&line);
}

static bool listen_until_told(const struct config *config, const struct workplace *place,
                              struct pipeline *pipeline, const sigset_t *stop, struct error *err)
{
    const struct server_config *settings = &config->server;
    const struct frames_config local = {config->frame_socket, settings->socket_mode,
                                        settings->token, place, pipeline};
    struct frames *frames = NULL;
    if (local.address.is_unix && !(frames = frames_start(&local, err)))
        return false;

    struct server *server = server_start(settings, place, pipeline, err);
    const bool started = server != NULL;
    if (started) {
        int number;
        notify_manager("READY=1");
        sigwait(stop, &number);
        notify_manager("STOPPING=1");
        log_stopping();
        server_stop(server);
    }
    frames_stop(frames);
    return started;
}

static bool serve(const struct config *config, struct backend *backend, const sigset_t *stop,
                  struct error *err)
{
    const struct server_config *settings = &config->server;
    struct pool *pool = create_pool(config, backend);
    if (!pool)
        return FAIL(err, STATUS_INTERNAL, "out of memory");

    const struct pipeline_config work = {
        .place = {backend, pool, settings->max_pixels, settings->timeout * 1e3},
        .workers = settings->workers,
        .queue_size = settings->queue_size,
    };
    struct pipeline *pipeline = pipeline_create(&work, err);
    const bool started = pipeline && listen_until_told(config, &work.place, pipeline, stop, err);
    pipeline_destroy(pipeline);

    if (backend->lost)
        watchdog_exit();
    pool_destroy(pool);
    return started;
}

static bool serve_watched(const struct config *config, struct backend *backend,
                          const sigset_t *stop, struct error *err)
{
    const bool has_gpu = backend->image_kind == MEMORY_SHARED;
    struct watchdog *watchdog = NULL;
    if (has_gpu && !(watchdog = watchdog_start(backend, config->gpu_timeout, ask_to_stop)))
        return FAIL(err, STATUS_INTERNAL, "cannot start the watchdog");
    const bool ok = serve(config, backend, stop, err);
    watchdog_stop(watchdog);
    return ok;
}

static bool run_server(struct config *config, struct error *err)
{
    sigset_t stop;
    hold_signals(&stop);
    tune_malloc();
    log_set_format(config->log_format);

    config->backend.on_lost = ask_to_stop;
    struct backend *backend = backend_create(&config->backend, err);
    if (!backend)
        return false;
    log_info("version %s, back end %s on %s, memory %s: %s", PINPIX_VERSION, backend->name,
             backend->device, backend->memory, backend->reason);
    if (config->backend.jpeg_codec == JPEG_ON_GPU && backend->jpeg_codec != JPEG_ON_GPU)
        log_warning("--jpeg-codec gpu: there is no GPU in use, so libjpeg-turbo does it all");

    observe_start(backend, config->logged_requests);
    const bool ok = serve_watched(config, backend, &stop, err);
    log_flush();
    backend_destroy(backend);
    return ok;
}

int main(int argc, char **argv)
{
    struct config config;
    struct error err;
    if (!config_read(&config, argc, argv, &err)) {
        log_error("%s (see pinpixd --help)", err.message);
        return EXIT_USAGE;
    }

    bool ok = true;
    if (config.action == ACTION_HELP)
        config_print_help(stdout);
    else if (config.action == ACTION_VERSION)
        puts("pinpixd " PINPIX_VERSION);
    else if (config.action == ACTION_PROBE)
        ok = backend_probe(&config.backend, stdout, &err);
    else
        ok = run_server(&config, &err);

    if (!ok)
        log_error("%s", err.message);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
