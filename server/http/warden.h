/*
 * Keeps slow clients from shutting others out. While memory and connections are plentiful, a client
 * may dawdle until --timeout. When either runs short, the warden cuts off those who are behind.
 * It also looks after suspended requests, for which libmicrohttpd keeps no time.
 *
 * All functions are thread-safe.
 */
#ifndef PINPIX_HTTP_WARDEN_H
#define PINPIX_HTTP_WARDEN_H

#include "pipeline/process.h"

struct request;

/* NULL if it cannot start. `connection_limit` is the most that one listener takes. */
struct warden *warden_start(const struct workplace *place, unsigned connection_limit);

/* Every client must have left. Accepts NULL. */
void warden_stop(struct warden *warden);

/* From now on, all who are behind are cut off, whether or not anything is short. */
void warden_lose_patience(struct warden *warden);

bool warden_is_crowded(const struct warden *warden);
unsigned warden_client_count(const struct warden *warden);

/* A connection, idle at first. NULL without memory. The socket must stay open until it leaves. */
struct client *client_enter(struct warden *warden, int fd);
void client_leave(struct client *client);

/* What a client does next. Only its connection's thread calls these. */
void client_idles(struct client *client);
void client_begins(struct client *client);
void client_reads(struct client *client, size_t bytes_held);

/* If it then falls behind, the warden may call request_evict_upload(). */
void client_sent(struct client *client, struct request *request, size_t bytes, size_t bytes_held);

/* The request is suspended. The warden calls request_retry_upload() until that resumes it. */
void client_awaits_room(struct client *client, struct request *request);

/* The request is suspended. If the GPU is lost, the warden may call request_give_up(). */
void client_awaits_job(struct client *client, struct request *request);

#endif
