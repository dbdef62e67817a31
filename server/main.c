/* pinpixd: starts the parts, waits for a signal, and stops them in reverse. */
#include <malloc.h>
#include <stdlib.h>

#include "backend/select.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/log_capture.h"
#include "base/notify.h"
#include "common/version.h"
#include "config.h"
#include "frames/frames.h"
#include "pipeline/engine.h"
#include "pipeline/observe.h"
#include "self_test/self_test.h"
#include "shutdown.h"

enum { EXIT_USAGE = 2 };

/*
 * Fixed thresholds: freed pool buffers go back to the system, and codecs' small blocks stay. Those
 * include the planes of a HEIC's usual tile, which take just over 256 KiB.
 */
static void tune_malloc(void)
{
    mallopt(M_MMAP_THRESHOLD, 272 * KIB);
    mallopt(M_TRIM_THRESHOLD, 2 * MIB);
}

static bool serve(const struct config *config, struct engine *engine, struct error *err)
{
    if (config->frame_socket.is_unix &&
        !frames_start(&config->frame_socket, config->socket_mode, engine, err))
        return false;

    struct server *server =
        server_start(&config->server, &config->listen, config->socket_mode, engine, err);
    if (server) {
        notify_manager("READY=1");
        shutdown_when_told(server);
        server_destroy(server);
    } else {
        frames_stop_reading();
        while (!frames_are_idle())
            clock_sleep(5);
    }
    return server != NULL;
}

static bool run_server(struct config *config, struct error *err)
{
    shutdown_catch_signals();
    log_set_format(config->log_format);
    if (!log_capture_start(err))
        return false;

    config->backend.on_lost = shutdown_for_lost_gpu;
    struct backend *backend = backend_create(&config->backend, err);
    if (!backend)
        return false;
    log_info("version %s, back end %s on %s, memory %s: %s", PINPIX_VERSION, backend->name,
             backend->device, backend->memory, backend->reason);
    for (size_t i = 0; i < SOURCE_FORMAT_COUNT && !backend_has_gpu(backend); i++)
        if (config->backend.codec_choices[i] == CODEC_ON_GPU)
            log_warning("--%s-codec gpu: there is no GPU in use, so %s does it all",
                        all_codecs[i]->name, all_codecs[i]->library);

    observe_start(backend, config->logged_requests);
    struct engine engine;
    const bool ok =
        engine_start(&engine, &config->engine, backend, err) && serve(config, &engine, err);
    engine_stop(&engine);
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

    tune_malloc();
    bool ok = true;
    if (config.action == ACTION_HELP)
        config_print_help(stdout);
    else if (config.action == ACTION_VERSION)
        puts("pinpixd " PINPIX_VERSION);
    else if (config.action == ACTION_PROBE)
        ok = backend_probe(&config.backend, stdout, &err);
    else if (config.action == ACTION_SELF_TEST)
        ok = self_test(&config.backend, stdout, &err);
    else
        ok = run_server(&config, &err);

    log_capture_stop();
    if (!ok)
        log_error("%s", err.message);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
