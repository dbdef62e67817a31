/*
 * libpinpix: the client of the pinpix image server. Build with `pkg-config --cflags --libs pinpix`.
 *
 * To process an image, create a client, a request and parameters. Give the request an input, call
 * pinpix_process(), and read pinpix_request_result(). A function that can fail returns a
 * pinpix_status, and pinpix_client_error() then says why.
 *
 * Ownership. Each _new function has a _free function, which accepts NULL. No other function accepts
 * a NULL handle unless it says so. The library copies the strings, arrays and parameters that you
 * pass, but not image memory. Do not free a string or a struct that it returns.
 *
 * Threads. Use a client, with its requests and buffers, from one thread at a time, and not across
 * fork(). Different clients are independent, and may share parameters that no thread is changing.
 * With libcurl before 7.84, create the first client while no other thread uses libcurl.
 *
 * Side effects. The library never prints, exits, installs a signal handler or raises SIGPIPE, and
 * the locale does not affect it. It sends and receives only while you are calling it.
 *
 * Compatibility. Under one soname, functions and enum values are only added, and structs only gain
 * fields at their end. The library allocates every struct, and `struct_size` tells which fields an
 * older library's struct has.
 */
#ifndef PINPIX_H
#define PINPIX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pinpix_client pinpix_client;   /* a server's address, and the connections to it */
typedef struct pinpix_params pinpix_params;   /* what to do to an image */
typedef struct pinpix_request pinpix_request; /* inputs and results; may be sent many times */
typedef struct pinpix_buffer pinpix_buffer;   /* memory shared with a server on this machine */

typedef enum pinpix_status {
    PINPIX_OK = 0,

    /* Errors that the server reports. */
    PINPIX_BAD_PARAMETER = 1,
    PINPIX_BAD_REQUEST = 2,
    PINPIX_UNAUTHORIZED = 3,
    PINPIX_NOT_FOUND = 4,
    PINPIX_METHOD_NOT_ALLOWED = 5,
    PINPIX_BODY_TOO_LARGE = 6,
    PINPIX_UNSUPPORTED_FORMAT = 7,
    PINPIX_BAD_IMAGE = 8,
    PINPIX_TOO_MANY_PIXELS = 9,
    PINPIX_BUSY = 10,
    PINPIX_INTERNAL = 11,

    /* Errors that the library detects. */
    PINPIX_UNREACHABLE = 100,  /* no connection could be made */
    PINPIX_DISCONNECTED = 101, /* the connection was lost */
    PINPIX_TIMEOUT = 102,
    PINPIX_TLS = 103,       /* the handshake failed, or the certificate is not trusted */
    PINPIX_BAD_REPLY = 104, /* something answered, but not as a pinpix server does */
    PINPIX_TOO_SMALL = 105, /* the result does not fit in your memory */
    PINPIX_IO = 106,        /* a file could not be read */
    PINPIX_NO_MEMORY = 107,
    PINPIX_MISUSE = 108 /* a call broke a rule of this header */
} pinpix_status;

/* These return static strings, such as "0.3.0" and "bad_parameter". */
const char *pinpix_version(void);
const char *pinpix_status_name(pinpix_status status);

/* ---- Clients ---- */

/*
 * `address` is http://HOST[:PORT][/PREFIX], the same with https, HOST:PORT or unix:PATH. NULL means
 * $PINPIX_SERVER, or else http://127.0.0.1:8080. Returns NULL only when out of memory.
 *
 * This does not connect. The library connects when a request needs it, keeps connections open, and
 * reconnects after the server restarts.
 */
pinpix_client *pinpix_client_new(const char *address);

/* Also frees the client's remaining requests and buffers. */
void pinpix_client_free(pinpix_client *client);

/* One line that explains the latest failure of a call on this client or on one of its requests. */
const char *pinpix_client_error(const pinpix_client *client);

/*
 * Set the bearer token, the certificate authorities to trust for https, and the path of the
 * server's --frame-socket. NULL restores the default: no token, the system's authorities, no frame
 * socket.
 */
pinpix_status pinpix_client_set_token(pinpix_client *client, const char *token);
pinpix_status pinpix_client_set_ca_file(pinpix_client *client, const char *path);
pinpix_status pinpix_client_set_frame_socket(pinpix_client *client, const char *path);

/*
 * Set the time limit for a request, including its retries (default 120000; 0 is no limit), and the
 * time limit for connecting (default 10000).
 */
void pinpix_client_set_timeout_ms(pinpix_client *client, uint32_t ms);
void pinpix_client_set_connect_timeout_ms(pinpix_client *client, uint32_t ms);

/*
 * Sets how many times a request is sent again when the server answers `busy` (default 5). The pause
 * starts near 100 ms and doubles up to 2 s. A request with max_wait is never sent again, because it
 * would be stale by then.
 */
void pinpix_client_set_busy_retries(pinpix_client *client, uint32_t count);

/*
 * Sets whether a result's stats are parsed (default true). If not, pinpix_stats has only `json` and
 * `bytes_sent`. That saves some microseconds a result, which counts for thumbnails.
 */
void pinpix_client_set_parse_stats(pinpix_client *client, bool parse);

/* ---- Parameters ---- */

typedef enum pinpix_fit {
    PINPIX_FIT_INSIDE,
    PINPIX_FIT_COVER,
    PINPIX_FIT_CONTAIN,
    PINPIX_FIT_FILL
} pinpix_fit;

typedef enum pinpix_filter {
    PINPIX_FILTER_LANCZOS,
    PINPIX_FILTER_CUBIC,
    PINPIX_FILTER_LINEAR,
    PINPIX_FILTER_AREA,
    PINPIX_FILTER_NEAREST
} pinpix_filter;

typedef enum pinpix_color {
    PINPIX_COLOR_AUTO,
    PINPIX_COLOR_GRAY,
    PINPIX_COLOR_RGB,
    PINPIX_COLOR_BGR,
    PINPIX_COLOR_RGBA,
    PINPIX_COLOR_NV12,
    PINPIX_COLOR_I420
} pinpix_color;

typedef enum pinpix_format {
    PINPIX_FORMAT_AUTO, /* the default, which follows the source */
    PINPIX_FORMAT_JPEG,
    PINPIX_FORMAT_PNG,
    PINPIX_FORMAT_WEBP,
    PINPIX_FORMAT_RAW,
    PINPIX_FORMAT_NPY,
    PINPIX_FORMAT_AVIF,
    /* format=auto. This library's Accept header names no format, so it gets JPEG or PNG. */
    PINPIX_FORMAT_BY_ACCEPT = 100
} pinpix_format;

typedef enum pinpix_frame {
    PINPIX_FRAME_NONE, /* the input is an image file */
    PINPIX_FRAME_GRAY,
    PINPIX_FRAME_RGB,
    PINPIX_FRAME_BGR,
    PINPIX_FRAME_RGBA,
    PINPIX_FRAME_BGRA,
    PINPIX_FRAME_NV12,
    PINPIX_FRAME_I420,
    PINPIX_FRAME_YUYV,
    PINPIX_FRAME_UYVY,
    PINPIX_FRAME_NV21,
    PINPIX_FRAME_YV12,
    PINPIX_FRAME_P010,
    PINPIX_FRAME_GRAY16,
    PINPIX_FRAME_BGRX,
    PINPIX_FRAME_RGBX,
    PINPIX_FRAME_YVYU,
    PINPIX_FRAME_RGGB,
    PINPIX_FRAME_BGGR,
    PINPIX_FRAME_GRBG,
    PINPIX_FRAME_GBRG,
    PINPIX_FRAME_RGGB16,
    PINPIX_FRAME_BGGR16,
    PINPIX_FRAME_GRBG16,
    PINPIX_FRAME_GBRG16
} pinpix_frame;

typedef enum pinpix_preset {
    PINPIX_PRESET_NONE,
    PINPIX_PRESET_ULTRALYTICS,
    PINPIX_PRESET_YOLOX,
    PINPIX_PRESET_TORCHVISION,
    PINPIX_PRESET_CLIP,
    PINPIX_PRESET_QWEN_VL
} pinpix_preset;

typedef enum pinpix_flip { PINPIX_FLIP_NONE, PINPIX_FLIP_H, PINPIX_FLIP_V } pinpix_flip;
typedef enum pinpix_icc { PINPIX_ICC_KEEP, PINPIX_ICC_SRGB, PINPIX_ICC_DROP } pinpix_icc;
typedef enum pinpix_subsampling {
    PINPIX_SUBSAMPLING_420 = 420,
    PINPIX_SUBSAMPLING_444 = 444
} pinpix_subsampling;
typedef enum pinpix_dtype {
    PINPIX_DTYPE_U8,
    PINPIX_DTYPE_F16,
    PINPIX_DTYPE_F32,
    PINPIX_DTYPE_U16
} pinpix_dtype;
typedef enum pinpix_layout { PINPIX_LAYOUT_HWC, PINPIX_LAYOUT_CHW } pinpix_layout;
typedef enum pinpix_matrix { PINPIX_MATRIX_BT601, PINPIX_MATRIX_BT709 } pinpix_matrix;
typedef enum pinpix_range { PINPIX_RANGE_LIMITED, PINPIX_RANGE_FULL } pinpix_range;
typedef enum pinpix_palette { PINPIX_PALETTE_COLORS, PINPIX_PALETTE_INDEX } pinpix_palette;
typedef enum pinpix_curve { PINPIX_CURVE_NONE, PINPIX_CURVE_SRGB } pinpix_curve;
typedef enum pinpix_lens {
    PINPIX_LENS_NONE,
    PINPIX_LENS_STANDARD,
    PINPIX_LENS_FISHEYE
} pinpix_lens;

/*
 * Every parameter starts unset, so the server's default applies. Returns NULL when out of memory.
 */
pinpix_params *pinpix_params_new(void);
void pinpix_params_free(pinpix_params *params);

/*
 * Each setter replaces the value of the parameter that it is named after; `man pinpix` explains
 * them. A size in pixels or a count of 0 unsets the parameter. Setters cannot fail: a bad value,
 * or a lack of memory, fails the request that uses the parameters.
 */
void pinpix_set_size(pinpix_params *params, int width, int height);
void pinpix_set_fit(pinpix_params *params, pinpix_fit fit);
void pinpix_set_enlarge(pinpix_params *params, bool enlarge);
void pinpix_set_filter(pinpix_params *params, pinpix_filter filter);
void pinpix_set_antialias(pinpix_params *params, bool antialias);
void pinpix_set_color(pinpix_params *params, pinpix_color color);
void pinpix_set_background(pinpix_params *params, uint32_t rrggbb);
void pinpix_set_background_rgba(pinpix_params *params, uint32_t rrggbbaa);
void pinpix_set_orient(pinpix_params *params, bool orient);
void pinpix_set_crops(pinpix_params *params, const double *xywh, size_t boxes); /* 4 numbers each */
void pinpix_set_stack(pinpix_params *params, bool stack);
void pinpix_set_rotate(pinpix_params *params, int degrees);
void pinpix_set_flip(pinpix_params *params, pinpix_flip flip);
void pinpix_set_format(pinpix_params *params, pinpix_format format);
void pinpix_set_quality(pinpix_params *params, int quality);
void pinpix_set_subsampling(pinpix_params *params, pinpix_subsampling subsampling);
void pinpix_set_progressive(pinpix_params *params, bool progressive);
void pinpix_set_lossless(pinpix_params *params, bool lossless);
void pinpix_set_exact(pinpix_params *params, bool exact);
void pinpix_set_icc(pinpix_params *params, pinpix_icc icc);
void pinpix_set_dtype(pinpix_params *params, pinpix_dtype dtype);
void pinpix_set_layout(pinpix_params *params, pinpix_layout layout);
void pinpix_set_mean(pinpix_params *params, const double *values, size_t count);
void pinpix_set_std(pinpix_params *params, const double *values, size_t count);
void pinpix_set_src_format(pinpix_params *params, pinpix_frame format);
void pinpix_set_src_size(pinpix_params *params, int width, int height);
void pinpix_set_src_stride(pinpix_params *params, const size_t *bytes, size_t planes);
void pinpix_set_src_offset(pinpix_params *params, const size_t *bytes, size_t planes);
void pinpix_set_src_matrix(pinpix_params *params, pinpix_matrix matrix);
void pinpix_set_src_range(pinpix_params *params, pinpix_range range);
void pinpix_set_src_window(pinpix_params *params, int low, int high); /* 0, 0 unsets it */
void pinpix_set_max_wait(pinpix_params *params, uint32_t ms);
void pinpix_set_preset(pinpix_params *params, pinpix_preset preset);
void pinpix_set_gravity(pinpix_params *params, double x, double y); /* 0,0 is the top left corner */
void pinpix_set_short_side(pinpix_params *params, int pixels);
void pinpix_set_multiple(pinpix_params *params, int pixels);
void pinpix_set_clip(pinpix_params *params, bool clip);
void pinpix_set_min_area(pinpix_params *params, int pixels);
void pinpix_set_max_area(pinpix_params *params, int pixels);
void pinpix_set_src_gains(pinpix_params *params, double red, double green, double blue);
void pinpix_set_src_curve(pinpix_params *params, pinpix_curve curve);
void pinpix_set_undistort(pinpix_params *params, pinpix_lens model);
void pinpix_set_camera_matrix(pinpix_params *params, const double *values, size_t count);
void pinpix_set_distortion(pinpix_params *params, const double *values, size_t count);
void pinpix_set_new_camera_matrix(pinpix_params *params, const double *values, size_t count);
void pinpix_set_rectify(pinpix_params *params, const double *values, size_t count);
void pinpix_set_yuv_matrix(pinpix_params *params, pinpix_matrix matrix);
void pinpix_set_yuv_range(pinpix_params *params, pinpix_range range);
void pinpix_set_stride(pinpix_params *params, int bytes);
void pinpix_set_bit_depth(pinpix_params *params, int bits);
void pinpix_set_palette(pinpix_params *params, pinpix_palette palette);

/*
 * Each replaces its list with an empty one, for a frame in which nothing was detected. With
 * pinpix_set_stack(), the result is then a tensor whose first axis is 0.
 */
void pinpix_set_empty_crops(pinpix_params *params);
void pinpix_set_empty_warps(pinpix_params *params);

/* `count` matrices, row by row, of 6 `numbers` each if affine, or 9. A count of 0 unsets. */
void pinpix_set_warps(pinpix_params *params, const double *matrices, size_t numbers, size_t count);

/*
 * Sets any parameter by name, to a value written as in a URL but without percent-encoding. A NULL
 * value unsets it. "crop" and "warp" add to those already set; any other name replaces the value.
 */
void pinpix_set_text(pinpix_params *params, const char *name, const char *value);

/*
 * Gives the type and the shape of the PINPIX_FORMAT_RAW result that these parameters make of any
 * input, and returns its rank. Returns 0 if its size depends on the input, as with
 * PINPIX_FIT_INSIDE, if the format is another, or if the parameters are not valid.
 */
int pinpix_params_tensor(const pinpix_params *params, pinpix_dtype *dtype, int shape[4]);

/* ---- Shared buffers ---- */

/*
 * Makes `size` zeroed, page-aligned bytes that both this process and the server map. Call
 * pinpix_client_set_frame_socket() first. A shared buffer can hold inputs and results.
 *
 * When the connection to the server ends, its buffers keep their contents, but requests that use
 * them fail with PINPIX_DISCONNECTED. Free them and make new ones, which reconnects.
 */
pinpix_status pinpix_buffer_new(pinpix_client *client, size_t size, pinpix_buffer **buffer);

/*
 * Makes a shared buffer of your own memory: the first `size` bytes of a dma-buf, or of a memfd that
 * is sealed with F_SEAL_SHRINK. The descriptor stays yours, and you may close it. If it is
 * read-only, so is pinpix_buffer_data(), and the buffer can hold only inputs.
 *
 * Importing is slow, so do it once for each of a camera's buffers, not for each frame. When the
 * connection ends, the memory keeps its contents, but must be imported again.
 */
pinpix_status pinpix_buffer_import(pinpix_client *client, int fd, size_t size,
                                   pinpix_buffer **buffer);

/*
 * Asks the server for `size` zeroed bytes in its GPU's memory, and maps them into this process.
 * Such a buffer holds raw frames and PINPIX_FORMAT_RAW results. A result is complete when its
 * request is, and its `data` is then a device pointer. Your own work on a range must be complete
 * before you send a request that uses it.
 *
 * This loads the CUDA driver and uses the GPU's primary context, as the CUDA runtime does. The
 * thread's current context stays as it was. If the server or this process cannot share GPU memory,
 * it fails with PINPIX_BAD_REQUEST. When the connection ends, the memory keeps its contents until
 * you free the buffer, which first waits for your work on that GPU.
 */
pinpix_status pinpix_buffer_new_device(pinpix_client *client, size_t size, pinpix_buffer **buffer);

/*
 * Also resets each request that refers to the buffer. A finished pinpix_process() keeps its result,
 * if that is not in a shared buffer.
 */
void pinpix_buffer_free(pinpix_buffer *buffer);

/* The address of a buffer in host memory, and of one in GPU memory. Each is NULL for the other. */
void *pinpix_buffer_data(const pinpix_buffer *buffer);
void *pinpix_buffer_device_data(const pinpix_buffer *buffer);

/*
 * The number of the buffer's GPU in this process, as cudaSetDevice() takes it, or -1 for a buffer
 * in host memory. It need not be your current device, nor the number that the server uses.
 */
int pinpix_buffer_device(const pinpix_buffer *buffer);

/*
 * How the server reaches the buffer, as pinpix_stats names it in `memory`: "registered",
 * "pageable", "device", or "host" without a GPU. The string lasts as long as the buffer.
 */
const char *pinpix_buffer_memory(const pinpix_buffer *buffer);

size_t pinpix_buffer_size(const pinpix_buffer *buffer);

/* ---- Requests ---- */

/*
 * `user` is any pointer of yours, which pinpix_request_user() gives back. Returns NULL when out of
 * memory, or if `client` is NULL.
 */
pinpix_request *pinpix_request_new(pinpix_client *client, void *user);
void *pinpix_request_user(const pinpix_request *request);

/*
 * Reset clears the inputs, the destinations and the results, so that the request can be used anew.
 *
 * Both functions abandon a request that is in flight, and the library stops using your memory at
 * once. The server stops it soon, and until then may still write to a shared destination, but never
 * over a later request's result in the same pinpix_buffer. The same is true after PINPIX_TIMEOUT.
 */
void pinpix_request_reset(pinpix_request *request);
void pinpix_request_free(pinpix_request *request);

/*
 * Each adds an input, which the request keeps until it is reset. Only a batch takes several inputs,
 * and a shared input must be the only one. Memory must stay valid and unchanged while the request
 * is in flight. A file is read during the call. A shared input is a whole buffer or a range of one,
 * and holds a raw frame or an encoded file.
 */
pinpix_status pinpix_input_memory(pinpix_request *request, const void *data, size_t size);
pinpix_status pinpix_input_file(pinpix_request *request, const char *path);
pinpix_status pinpix_input_buffer(pinpix_request *request, pinpix_buffer *buffer);
pinpix_status pinpix_input_range(pinpix_request *request, pinpix_buffer *buffer, size_t offset,
                                 size_t size);

/*
 * Like pinpix_input_range(), for a range that holds nothing but the input. As with memory, a raw
 * frame's src_ parameters are then refused if the size shows them to be wrong.
 */
pinpix_status pinpix_input_exact(pinpix_request *request, pinpix_buffer *buffer, size_t offset,
                                 size_t size);

/*
 * Each sets a destination: the memory that a result is written to. NULL restores the default, which
 * is memory that the library allocates. `index` counts a batch's outputs. It is 0 for
 * pinpix_process(), and for the functions that lack it. A batch takes only shared destinations.
 *
 * A shared destination needs a shared input, and must overlap neither that nor the request's other
 * destinations. It takes any format. For f16 or f32, `offset` must be a multiple of 2 or 4. No byte
 * outside the range is written, so other requests may fill the rest of the buffer meanwhile.
 */
pinpix_status pinpix_output_memory(pinpix_request *request, void *data, size_t capacity);
pinpix_status pinpix_output_buffer(pinpix_request *request, pinpix_buffer *buffer);
pinpix_status pinpix_output_range(pinpix_request *request, size_t index, pinpix_buffer *buffer,
                                  size_t offset, size_t capacity);

/* Sends the request and waits for it. `params` may be NULL, for the defaults. */
pinpix_status pinpix_process(pinpix_request *request, const pinpix_params *params);

/*
 * Makes each of the `count` outputs from each input, and waits. If an input is bad, the call still
 * succeeds and only that input's results fail, so check each result's status.
 */
pinpix_status pinpix_batch(pinpix_request *request, pinpix_params *const *outputs, size_t count);

/*
 * Like pinpix_process() and pinpix_batch(), but without waiting. After PINPIX_OK the request is "in
 * flight" until pinpix_wait() returns it; its results then tell whether it succeeded. You may make
 * other calls on the client meanwhile.
 */
pinpix_status pinpix_submit(pinpix_request *request, const pinpix_params *params);
pinpix_status pinpix_submit_batch(pinpix_request *request, pinpix_params *const *outputs,
                                  size_t count);

/*
 * Returns the next submitted request to finish. Returns NULL if none is in flight, or if none has
 * finished after `timeout_ms`: 0 does not wait, and -1 is no limit. A signal does not end the wait.
 *
 * Keep calling it while a result comes through the frame socket. The server disconnects a client
 * that stops reading: after its --timeout, or after a few seconds if other requests need that
 * result's memory. A client that keeps reading is never cut off.
 */
pinpix_request *pinpix_wait(pinpix_client *client, int timeout_ms);

/*
 * A descriptor for poll, epoll, GLib or asyncio. It is readable whenever pinpix_wait(client, 0) has
 * work to do: a socket is ready, a retry or a time limit is due, or a request has finished. Watch
 * it level-triggered, and do not read or close it. It is the same for the client's whole life.
 * Returns -1 if it cannot be made, and pinpix_client_error() then says why.
 */
int pinpix_client_fd(pinpix_client *client);

/*
 * After pinpix_wait() has returned the request: what pinpix_process() or pinpix_batch() would have
 * returned. It tells a batch that failed as a whole from one whose inputs were all bad.
 */
pinpix_status pinpix_request_status(const pinpix_request *request);

/* ---- Results ---- */

/* The Pinpix-Stats header, parsed. A field that the server did not send is 0 or "". */
typedef struct pinpix_stats {
    size_t struct_size;
    const char *json; /* the whole header, on one line */
    const char *backend, *device, *memory, *decoder, *encoder;
    bool zero_copy, pool_hit;
    int batch;
    uint64_t bytes_received, bytes_host_copied, bytes_h2d, bytes_d2h, bytes_mapped, bytes_sent;
    double ms_receive, ms_queue, ms_decode, ms_h2d, ms_kernel, ms_d2h, ms_encode, ms_total;
    const char *source_format;
    int source_width, source_height;
    const char *format; /* this and the fields up to `shape` describe the output */
    int width, height, channels;
    const char *dtype; /* "" and a rank of 0, unless the format is raw or npy */
    int rank, shape[4];
    bool has_to_source;   /* false for a stack, and for a perspective warp */
    double to_source[6];  /* a to f: the result's (x, y) is the source's (ax+by+c, dx+ey+f) */
    const char *fallback; /* why a GPU codec left the file to the CPU, or "" */
    size_t warning_count;
    const char *const *warnings; /* names, such as "first_frame_only"; NULL follows the last */
} pinpix_stats;

typedef struct pinpix_result {
    size_t struct_size;
    pinpix_status status;
    const char *message;       /* why it failed, or "" */
    const char *request_id;    /* X-Request-Id, or "" */
    const void *data;          /* NULL if it failed. The library's memory is aligned as malloc's */
    size_t size;               /* after PINPIX_TOO_SMALL, the size needed */
    const pinpix_stats *stats; /* NULL if it failed */
} pinpix_result;

/*
 * `index` is 0, except in a batch, where it is input * count + output. Returns NULL if there is no
 * such result, or if the request is in flight or could not be submitted. The result is valid until
 * the request is sent again, reset or freed.
 */
const pinpix_result *pinpix_request_result(const pinpix_request *request, size_t index);

/* ---- Many sources in one call ---- */

typedef struct pinpix_many pinpix_many; /* a list of sources, each with a result of its own */

#define PINPIX_PATH SIZE_MAX /* as a source's size: the source is a file's path */

/*
 * Each array has an entry for each of `count` sources. Nothing is copied, so the arrays, what they
 * point to and `params` must stay valid and unchanged until you free the list. Free it before its
 * client. Returns NULL when out of memory. `params`, `queries`, `outs` and the entries of those two
 * may be NULL.
 *
 * A source is `sizes[i]` bytes, or a path. A query changes `params` for its source alone, as calls
 * of pinpix_set_text() would: "crop&crop=0,0,99,99&flip=h" unsets crop, and then sets it and flip.
 * An out is a destination of `capacity` bytes. Sources and outs may lie in the client's shared
 * buffers, on the GPU too.
 *
 * If the client has a frame socket, all requests go through it. Sources that are not shared are
 * then copied to a shared buffer, which the client keeps if it is at most 1/128 of the pool.
 */
pinpix_many *pinpix_many_new(pinpix_client *client, const pinpix_params *params, size_t count,
                             const void *const *sources, const size_t *sizes,
                             const char *const *queries, void *const *outs, size_t capacity);

/* Abandons the requests in flight, as pinpix_request_free() does. */
void pinpix_many_free(pinpix_many *many);

/*
 * Reads, sends and receives, with up to 64 requests in flight, until every source has ended or
 * `timeout_ms` has passed; -1 is no limit. The first `*ended` sources have then ended. A source
 * that fails harms no other. The call itself fails, for good, only if the rest would fail too, as
 * when the server cannot be reached. Making the shared buffer for the sources blocks as
 * pinpix_buffer_new() does, whatever `timeout_ms` is.
 *
 * In an event loop, give the list a client of its own, and call this in place of pinpix_wait()
 * whenever pinpix_client_fd() is readable.
 */
pinpix_status pinpix_many_wait(pinpix_many *many, int timeout_ms, size_t *ended);

/*
 * The result of a source that the latest pinpix_many_wait() added to `*ended`, or else NULL. It is
 * valid until the next wait. What the library copied is added to its `bytes_host_copied`, but not
 * to its `json`.
 */
const pinpix_result *pinpix_many_result(const pinpix_many *many, size_t index);

/* ---- Information about an image, and about the server ---- */

typedef struct pinpix_image_info {
    size_t struct_size;
    const char *json;
    const char *format;
    int width, height; /* after applying the orientation */
    int channels, orientation, bit_depth;
    bool alpha, icc;
    int animated; /* 1 if it has more frames or pages. A bool would not change `struct_size` */
} pinpix_image_info;

typedef struct pinpix_server_info {
    size_t struct_size;
    const char *json;
    const char *version, *backend, *device, *memory;
    int workers, queued;
    uint64_t max_body, max_pixels;
    uint64_t pool_capacity_bytes, pool_allocated_bytes, pool_in_use_bytes;
} pinpix_server_info;

/*
 * Gets the format and size of the request's input, from /v1/info. `*info` is NULL after a failure,
 * and otherwise valid until the request is sent again, reset or freed.
 */
pinpix_status pinpix_get_info(pinpix_request *request, const pinpix_image_info **info);

/*
 * Gets the server's state, from /v1/status. `*info` is NULL after a failure, and otherwise valid
 * until this function is called again for the client, or the client is freed.
 */
pinpix_status pinpix_get_status(pinpix_client *client, const pinpix_server_info **info);

#ifdef __cplusplus
}
#endif

#endif
