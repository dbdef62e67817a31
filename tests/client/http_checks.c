/* The scenarios over HTTP. Their first argument, if they take one, is an image file. */
#include <alloca.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdalign.h>

#include "checks.h"

static void process_and_print(void)
{
    const pinpix_status status = pinpix_process(request, params);
    const pinpix_result *result = result_of(request, 0);
    CHECK(result->status == status && !pinpix_request_result(request, 1));
    CHECK(!status || strcmp(result->message, pinpix_client_error(client)) == 0);
    print_result(result);
}

static void process(char **arguments)
{
    OK(pinpix_input_file(request, arguments[0]));
    process_and_print();
}

static void three_times(char **arguments)
{
    process(arguments);
    process_and_print();
    pause_for_test();
    process_and_print();
}

/* A 4x4 frame in 64 bytes, and a value for every parameter. */
static void every_setter(char **arguments)
{
    pinpix_set_size(params, 1, 1);
    pinpix_set_size(params, 6, 5);
    pinpix_set_fit(params, PINPIX_FIT_CONTAIN);
    pinpix_set_enlarge(params, false);
    pinpix_set_filter(params, PINPIX_FILTER_CUBIC);
    pinpix_set_antialias(params, true);
    pinpix_set_color(params, PINPIX_COLOR_BGR);
    pinpix_set_background(params, 0x0a0b0c);
    pinpix_set_orient(params, false);
    pinpix_set_crops(params, (double[]){9, 9, 9, 9}, 1);
    pinpix_set_crops(params, (double[]){0, 0.5, 2.25, 3, 0.1 + 0.2, 1, 2, 2}, 2);
    pinpix_set_stack(params, true);
    pinpix_set_rotate(params, 270);
    pinpix_set_flip(params, PINPIX_FLIP_V);
    pinpix_set_format(params, PINPIX_FORMAT_NPY);
    pinpix_set_quality(params, 70);
    pinpix_set_subsampling(params, PINPIX_SUBSAMPLING_444);
    pinpix_set_progressive(params, true);
    pinpix_set_lossless(params, true);
    pinpix_set_exact(params, true);
    pinpix_set_icc(params, PINPIX_ICC_DROP);
    pinpix_set_dtype(params, PINPIX_DTYPE_F32);
    pinpix_set_layout(params, PINPIX_LAYOUT_CHW);
    pinpix_set_mean(params, (double[]){0.485, -0.456, 1e-7}, 3);
    pinpix_set_std(params, (double[]){0.229}, 1);
    pinpix_set_src_format(params, PINPIX_FRAME_GRAY16);
    pinpix_set_src_size(params, 4, 4);
    pinpix_set_src_stride(params, (size_t[]){9}, 1);
    pinpix_set_src_offset(params, (size_t[]){1}, 1);
    pinpix_set_src_matrix(params, PINPIX_MATRIX_BT709);
    pinpix_set_src_range(params, PINPIX_RANGE_FULL);
    pinpix_set_src_window(params, 0, 40000);
    pinpix_set_max_wait(params, 60000);
    pinpix_set_preset(params, PINPIX_PRESET_YOLOX);
    pinpix_set_gravity(params, 0.25, 1);
    pinpix_set_clip(params, false);
    OK(pinpix_input_file(request, arguments[0]));
    OK(pinpix_batch(request, &params, 1));
    const pinpix_result in_batch = *result_of(request, 0);
    void *kept = memcpy(alloca(in_batch.size), in_batch.data, in_batch.size);

    OK(pinpix_process(request, params));
    const pinpix_result *alone = result_of(request, 0);
    CHECK(alone->size == in_batch.size && memcmp(alone->data, kept, alone->size) == 0);
    print_result(alone);
}

/* Two perspective warps, after others that they replace. */
static void warps(char **arguments)
{
    const double matrices[] = {1, 0.1, -2, 0, 1, 0, 1e-3, 0, 1, 2, 0, 0, 0, 2, 0, 0, 0, 1};
    pinpix_set_warps(params, matrices, 6, 1);
    pinpix_set_warps(params, matrices, 9, 2);
    pinpix_set_background_rgba(params, 0x01020380);
    process(arguments);
}

/* These contradict every_setter()'s. */
static void size_setters(char **arguments)
{
    pinpix_set_preset(params, PINPIX_PRESET_QWEN_VL);
    pinpix_set_short_side(params, 30);
    pinpix_set_multiple(params, 4);
    pinpix_set_min_area(params, 16);
    pinpix_set_max_area(params, 256);
    OK(pinpix_input_file(request, arguments[0]));
    OK(pinpix_process(request, params));
    print_result(result_of(request, 0));
}

static void sensor_setters(char **arguments)
{
    const double k[] = {9, 0, 4, 0, 9, 4, 0, 0, 1};
    pinpix_set_src_format(params, PINPIX_FRAME_GBRG16);
    pinpix_set_src_gains(params, 2, 1, 1.5);
    pinpix_set_src_curve(params, PINPIX_CURVE_SRGB);
    pinpix_set_undistort(params, PINPIX_LENS_FISHEYE);
    pinpix_set_camera_matrix(params, k, 9);
    pinpix_set_distortion(params, k, 4);
    pinpix_set_new_camera_matrix(params, (double[12]){1}, 12);
    pinpix_set_rectify(params, k, 9);
    pinpix_set_color(params, PINPIX_COLOR_I420);
    pinpix_set_yuv_matrix(params, PINPIX_MATRIX_BT709);
    pinpix_set_yuv_range(params, PINPIX_RANGE_FULL);
    pinpix_set_stride(params, 64);
    pinpix_set_bit_depth(params, 16);
    pinpix_set_palette(params, PINPIX_PALETTE_INDEX);
    OK(pinpix_input_file(request, arguments[0]));
    OK(pinpix_process(request, params));
}

static void empty_crops(char **arguments)
{
    pinpix_set_preset(params, PINPIX_PRESET_CLIP);
    pinpix_set_format(params, PINPIX_FORMAT_RAW);
    pinpix_set_stack(params, true);
    pinpix_set_crops(params, (double[]){0, 0, 9, 9}, 1);
    pinpix_set_empty_crops(params);
    OK(pinpix_input_file(request, arguments[0]));
    for (int as_batch = 0; as_batch < 2; as_batch++) {
        OK(as_batch ? pinpix_batch(request, &params, 1) : pinpix_process(request, params));
        const pinpix_result *result = result_of(request, 0);
        CHECK(result->status == PINPIX_OK && result->data && result->size == 0);
        CHECK(result->stats->rank == 4 && result->stats->shape[0] == 0);
    }

    pinpix_set_crops(params, NULL, 0);
    OK(pinpix_process(request, params));
    CHECK(result_of(request, 0)->stats->shape[0] == 1);

    pinpix_set_empty_warps(params);
    OK(pinpix_process(request, params));
    CHECK(result_of(request, 0)->stats->shape[0] == 0);
}

static void bad_values(char **arguments)
{
    OK(pinpix_input_file(request, arguments[0]));
    pinpix_set_fit(params, (pinpix_fit)77);
    FAILS(pinpix_process(request, params), PINPIX_BAD_PARAMETER, "fit must be one of");
    pinpix_set_text(params, "fit", NULL);
    pinpix_set_size(params, -3, 0);
    FAILS(pinpix_process(request, params), PINPIX_BAD_PARAMETER, "width must be between");
    pinpix_set_size(params, 0, 0);
    pinpix_set_mean(params, (double[9]){0}, 9);
    FAILS(pinpix_process(request, params), PINPIX_BAD_PARAMETER, "mean must be up to 4");
    pinpix_set_mean(params, NULL, 0);
    pinpix_set_text(params, "width", "5&height=\"5\" #");
    FAILS(pinpix_process(request, params), PINPIX_BAD_PARAMETER, "'5&height=\"5\" #'");
    FAILS(pinpix_batch(request, &params, 1), PINPIX_BAD_PARAMETER, "'5&height=\"5\" #'");
    pinpix_set_text(params, "width", NULL);
    pinpix_set_format(params, PINPIX_FORMAT_AUTO);
    pinpix_set_flip(params, PINPIX_FLIP_NONE);
    OK(pinpix_process(request, params));

    pinpix_request_reset(request);
    OK(pinpix_input_memory(request, NULL, 0));
    FAILS(pinpix_process(request, NULL), PINPIX_BAD_REQUEST, "empty");
}

static void own_memory(char **arguments)
{
    enum { SIZE = 400 * 300 * 3 };
    static uint8_t expected[SIZE], memory[SIZE + 1];
    pinpix_set_size(params, 400, 300);
    pinpix_set_fit(params, PINPIX_FIT_FILL);
    pinpix_set_format(params, PINPIX_FORMAT_RAW);
    OK(pinpix_input_file(request, arguments[0]));
    OK(pinpix_process(request, params));
    CHECK(result_of(request, 0)->size == SIZE);
    memcpy(expected, result_of(request, 0)->data, SIZE);

    memory[SIZE - 1] = memory[SIZE] = 0xa5;
    OK(pinpix_output_memory(request, memory, SIZE - 1));
    FAILS(pinpix_process(request, params), PINPIX_TOO_SMALL, "360000 bytes");
    CHECK(result_of(request, 0)->size == SIZE && memory[SIZE - 1] == 0xa5);

    OK(pinpix_output_memory(request, memory, SIZE));
    OK(pinpix_process(request, params));
    CHECK(result_of(request, 0)->data == memory && memory[SIZE] == 0xa5);
    pinpix_set_quality(params, 0);
    FAILS(pinpix_process(request, params), PINPIX_BAD_PARAMETER, "quality");
    CHECK(memcmp(memory, expected, SIZE) == 0); /* the error was not written there */
}

/* Makes two outputs of each file: one with the given parameters, and one with the defaults. */
static void batch(char **files)
{
    size_t count = 0;
    for (; files[count]; count++)
        OK(pinpix_input_file(request, files[count]));
    const pinpix_status status = pinpix_batch(request, (pinpix_params *[]){params, NULL}, 2);
    for (size_t i = 0; i < 2 * count; i++) {
        const pinpix_result *result = result_of(request, i);
        CHECK((uintptr_t)result->data % alignof(max_align_t) == 0);
        CHECK(!status || result->status == status);
        print_result(result);
    }
    CHECK(!pinpix_request_result(request, 2 * count) && pinpix_request_status(request) == status);
}

static void check_stats(const pinpix_result *result, bool are_parsed)
{
    OK(result->status);
    CHECK(result->size && result->stats->bytes_sent == result->size);
    CHECK(strstr(result->stats->json, "\"backend\"") && !*result->stats->backend == !are_parsed);
}

static void parse_stats(char **arguments)
{
    OK(pinpix_input_file(request, arguments[0]));
    for (int parse = 1; parse >= 0; parse--) {
        pinpix_client_set_parse_stats(client, parse);
        OK(pinpix_process(request, params));
        check_stats(result_of(request, 0), parse);
        OK(pinpix_batch(request, (pinpix_params *[]){params, NULL}, 2));
        check_stats(result_of(request, 1), parse);

        const void *path = arguments[0];
        size_t size = PINPIX_PATH, ended;
        pinpix_many *many = pinpix_many_new(client, params, 1, &path, &size, NULL, NULL, 0);
        OK(pinpix_many_wait(many, -1, &ended));
        check_stats(pinpix_many_result(many, 0), parse);
        pinpix_many_free(many);
    }
}

static void info_and_status(char **arguments)
{
    const pinpix_image_info *i;
    const pinpix_server_info *s;
    OK(pinpix_input_file(request, arguments[0]));
    const pinpix_status first = pinpix_get_info(request, &i);
    const pinpix_status second = pinpix_get_status(client, &s);
    CHECK(!first == !!i && !second == !!s);
    printf("[\"%s\",\"%s\"]\n", pinpix_status_name(first), pinpix_status_name(second));
    if (!i || !s)
        return;
    printf("%s[\"%s\",%d,%d,%d,%d,%d,%d,%d,%d]\n", i->json, i->format, i->width, i->height,
           i->channels, i->orientation, i->bit_depth, i->alpha, i->icc, i->animated);
    printf("%s[\"%s\",\"%s\",\"%s\",\"%s\",%d,%d", s->json, s->version, s->backend, s->device,
           s->memory, s->workers, s->queued);
    printf(",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]\n", s->max_body,
           s->max_pixels, s->pool_capacity_bytes, s->pool_allocated_bytes, s->pool_in_use_bytes);
}

/* Each request asks for its own width. Some are abandoned, and a blocking call comes between. */
static void many_in_flight(char **arguments)
{
    enum { COUNT = 24 };
    int widths[COUNT], returned = 0;
    pinpix_request *requests[COUNT];
    CHECK(!pinpix_wait(client, -1));
    for (int i = 0; i < COUNT; i++) {
        widths[i] = 10 + i;
        pinpix_set_size(params, widths[i], 0);
        CHECK(requests[i] = pinpix_request_new(client, &widths[i]));
        OK(pinpix_input_file(requests[i], arguments[0]));
        OK(pinpix_submit(requests[i], params));
        CHECK(!pinpix_request_result(requests[i], 0));
    }
    pinpix_request_free(requests[COUNT - 1]);
    pinpix_request_reset(requests[0]);
    OK(pinpix_input_file(request, arguments[0]));
    OK(pinpix_process(request, NULL));

    for (pinpix_request *done; (done = pinpix_wait(client, -1)); returned++) {
        int *width = pinpix_request_user(done);
        OK(result_of(done, 0)->status);
        CHECK(done != requests[0] && result_of(done, 0)->stats->width == *width);
        *width = 0;
    }
    CHECK(returned == COUNT - 2);
    OK(pinpix_submit(request, NULL)); /* the client is freed with this in flight */
}

/* The server holds its reply back until the pause. */
static void polling(char **arguments)
{
    OK(pinpix_input_file(request, arguments[0]));
    OK(pinpix_submit(request, params));
    CHECK(!pinpix_wait(client, 0) && !pinpix_wait(client, 30));
    pause_for_test();
    pinpix_request *done;
    while (!(done = pinpix_wait(client, 0)))
        ;
    CHECK(done == request);
    print_result(result_of(done, 0));
}

static void misuse(char **arguments)
{
    pinpix_buffer *buffer;
    FAILS(pinpix_process(request, NULL), PINPIX_MISUSE, "no input");
    FAILS(pinpix_input_file(request, "/"), PINPIX_IO, "cannot read /: Is a directory");
    FAILS(pinpix_input_memory(request, NULL, 1), PINPIX_MISUSE, "NULL");
    FAILS(pinpix_client_set_token(client, "a\r\nX: b"), PINPIX_MISUSE, "printable");
    FAILS(pinpix_buffer_new(client, 1, &buffer), PINPIX_MISUSE, "frame_socket");
    CHECK(!buffer && !pinpix_request_new(NULL, NULL));
    CHECK(strcmp(pinpix_status_name((pinpix_status)50), "unknown") == 0);

    OK(pinpix_input_file(request, arguments[0]));
    FAILS(pinpix_batch(request, &params, 0), PINPIX_MISUSE, "no outputs");
    OK(pinpix_submit(request, NULL));
    FAILS(pinpix_submit(request, NULL), PINPIX_MISUSE, "in flight");
    CHECK(pinpix_request_status(request) == PINPIX_MISUSE);
    FAILS(pinpix_output_memory(request, NULL, 0), PINPIX_MISUSE, "in flight");
    CHECK(pinpix_wait(client, -1) == request && !result_of(request, 0)->status);

    OK(pinpix_input_file(request, arguments[0]));
    FAILS(pinpix_process(request, NULL), PINPIX_MISUSE, "several inputs");
    CHECK(!pinpix_request_result(request, 0));
    OK(pinpix_output_memory(request, &buffer, 1));
    FAILS(pinpix_batch(request, &params, 1), PINPIX_MISUSE, "library's memory");

    pinpix_client_free(NULL);
    pinpix_params_free(NULL);
    pinpix_request_free(NULL);
    pinpix_buffer_free(NULL);
}

static void *use_own_client(void *context)
{
    char **arguments = context;
    pinpix_client *own = pinpix_client_new(arguments[1]);
    pinpix_request *mine = pinpix_request_new(own, NULL);
    CHECK(mine && !pinpix_input_file(mine, arguments[0]));
    for (int i = 0; i < 10; i++)
        CHECK(!pinpix_process(mine, params) && result_of(mine, 0)->stats->width == 17);
    pinpix_client_free(own);
    return NULL;
}

static void threads(char **arguments)
{
    pthread_t all[4];
    pinpix_set_size(params, 17, 0);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        CHECK(pthread_create(&all[i], NULL, use_own_client, arguments) == 0);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        pthread_join(all[i], NULL);
}

const struct scenario http_scenarios[] = {
    {"process", process},
    {"three_times", three_times},
    {"every_setter", every_setter},
    {"warps", warps},
    {"size_setters", size_setters},
    {"sensor_setters", sensor_setters},
    {"empty_crops", empty_crops},
    {"bad_values", bad_values},
    {"own_memory", own_memory},
    {"batch", batch},
    {"parse_stats", parse_stats},
    {"info_and_status", info_and_status},
    {"many_in_flight", many_in_flight},
    {"polling", polling},
    {"misuse", misuse},
    {"threads", threads},
    {NULL, NULL},
};
