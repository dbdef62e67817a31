/* The functions that make up the endpoints, which endpoints.c lists. */
#ifndef PINPIX_HTTP_ENDPOINTS_H
#define PINPIX_HTTP_ENDPOINTS_H

#include "http/reply.h"

/* NULL if there is none. */
const struct endpoint *endpoint_find(const char *path);

/*
 * Finds a job's files and outputs in its request's body: the body itself, a form's first file, or
 * for a batch all of a form's files and its `outputs`.
 */
bool form_open(struct job *job);

/* Sends a batch's results as a multipart form, or as a tar archive if the client accepts that. */
mhd_result batch_reply(struct request *request);

/* The bytes that it allocates for so many results. */
size_t batch_reply_memory(size_t results);

/* For /v1/info: reads the first file's header, and ends the job there. */
bool describe_open(struct job *job);
mhd_result describe_source(struct request *request);

mhd_result describe_server(struct request *request);

/* Sends assets/openapi.json, with the parameters, the error codes and the version added. */
mhd_result openapi_reply(struct request *request);

#endif
