/* Usage: resize IN OUT.jpg. Build: cc resize.c -o resize $(pkg-config --cflags --libs pinpix) */
#include <pinpix.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    pinpix_client *client = pinpix_client_new(NULL); /* $PINPIX_SERVER, or 127.0.0.1:8080 */
    pinpix_request *request = pinpix_request_new(client, NULL);
    pinpix_params *params = pinpix_params_new();
    if (argc != 3 || !request || !params)
        return 2;

    pinpix_set_size(params, 512, 512);
    pinpix_set_format(params, PINPIX_FORMAT_JPEG);
    bool ok = !pinpix_input_file(request, argv[1]) && !pinpix_process(request, params);
    if (ok) {
        const pinpix_result *result = pinpix_request_result(request, 0);
        FILE *out = fopen(argv[2], "wb");
        ok = out && fwrite(result->data, result->size, 1, out) == 1;
        ok = out && fclose(out) == 0 && ok;
        if (!ok)
            perror(argv[2]);
    } else {
        fprintf(stderr, "%s\n", pinpix_client_error(client));
    }
    pinpix_params_free(params);
    pinpix_client_free(client); /* and its requests */
    return !ok;
}
