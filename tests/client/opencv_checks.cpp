/* opencv_checks FRAME_SOCKET [gpu]: checks pinpix_opencv.hpp, on the CPU back end or with a GPU. */
#include <cstdio>
#include <cstdlib>
#include <pinpix_opencv.hpp>
#include <sys/mman.h>

#define CHECK(condition) ((condition) ? (void)0 : (puts("failed: " #condition), exit(1)))

namespace
{

bool same(const cv::Mat &a, const cv::Mat &b)
{
    return a.type() == b.type() && a.size == b.size && cv::norm(a, b, cv::NORM_INF) == 0;
}

cv::Mat flipped(const cv::Mat &picture)
{
    cv::Mat result;
    cv::flip(picture, result, 1);
    return result;
}

template <typename Call>
pinpix_status status_of(Call call)
{
    try {
        call();
        return PINPIX_OK;
    } catch (const pinpix::Error &error) {
        return error.status;
    }
}

void regions_of_each_type(pinpix::Client &client)
{
    pinpix::Client over_http;
    for (const int type : {CV_8UC1, CV_8UC3, CV_16UC1}) {
        cv::Mat whole = client.mat(31, 45, type);
        cv::randu(whole, 0, type == CV_16UC1 ? 65536 : 256);
        const cv::Mat region = whole(cv::Rect(3, 5, 42, 26)),
                      own = whole.clone()(cv::Rect(3, 5, 42, 26));
        const pinpix::Result shared = client.process(region, "flip=h"),
                             copied = client.process(own, "flip=h");
        CHECK(same(shared.mat, flipped(region)) && shared.stats.bytes_host_copied == 0);
        CHECK(same(copied.mat, shared.mat) &&
              copied.stats.bytes_host_copied == own.total() * own.elemSize());
        CHECK(same(over_http.process(own, "flip=h").mat, shared.mat));
    }
}

void reallocated_mats(pinpix::Client &client)
{
    cv::Mat from = client.mat(8, 8, CV_8UC1), to = client.mat(8, 8, CV_8UC1);
    cv::randu(from, 0, 256);
    CHECK(client.process(from, to, "flip=h").stats.bytes_host_copied == 0 &&
          same(to, flipped(from)));
    CHECK(client.memory_of(from) == "host");
    CHECK(status_of([&] { client.process(from, to, "width=4"); }) == PINPIX_MISUSE);
    CHECK(status_of([&] { client.process(from, to, "width=16&height=4&fit=fill"); }) ==
          PINPIX_MISUSE);

    from.create(9, 9, CV_8UC1);
    to.create(2, 2, CV_8UC1);
    cv::randu(from, 0, 256);
    CHECK(client.memory_of(from).empty());
    CHECK(client.process(from, to, "flip=h").stats.bytes_host_copied == 81 + 81 &&
          same(to, flipped(from)));
}

void tensors_and_errors(pinpix::Client &client)
{
    const cv::Mat frame = client.mat(12, 8, CV_8UC1);
    pinpix::Params params("src_format=nv12&preset=ultralytics&dtype=f16&undistort=standard");
    params.set("camera_matrix", cv::Mat(cv::Matx33f(9, 0, 4, 0, 9, 4, 0, 0, 1)))
        .set("distortion", "0.1,0,0,0");
    const pinpix::Result result = client.process(frame, params);
    CHECK(result.stats.source_height == 8 && result.mat.type() == CV_16F);
    CHECK(result.mat.dims == 3 && result.mat.size[0] == 3 && result.mat.size[2] == 640);
    CHECK(status_of([&] { client.process(frame, "widht=1"); }) == PINPIX_BAD_PARAMETER);
    CHECK(status_of([&] { client.process(cv::Mat(4, 4, CV_32F)); }) == PINPIX_MISUSE);
    CHECK(status_of([&] { client.process(cv::Mat()); }) == PINPIX_MISUSE);
    CHECK(status_of([&] { client.gpu_mat(4, 4, CV_8U); }) == PINPIX_BAD_REQUEST);
    cv::cuda::GpuMat foreign(4, 4, CV_8U, &params);
    CHECK(status_of([&] { client.process(frame, foreign); }) == PINPIX_MISUSE);
}

void gpu_mats(pinpix::Client &client)
{
    cv::Mat from(30, 21, CV_8UC3);
    cv::randu(from, 0, 256);
    cv::cuda::GpuMat to = client.gpu_mat(30, 21, CV_8UC3);
    CHECK(client.memory_of(to) == "device");
    CHECK(client.process(from, to, "flip=h").stats.bytes_d2h == 0);

    const cv::Rect region(2, 3, 11, 20);
    CHECK(client.process(to(region)).stats.bytes_h2d == 0);
    CHECK(same(client.process(to(region)).mat, flipped(from)(region)));
    CHECK(status_of([&] { client.process(from, to, "rotate=90"); }) == PINPIX_MISUSE);

    /* What release() does in an OpenCV that has CUDA. */
    const cv::cuda::GpuMat stale(30, 21, CV_8UC3, to.data);
    to.allocator->free(&to);
    to.refcount = nullptr;
    CHECK(client.memory_of(stale).empty());
}

void views_own_their_memory(const char *socket)
{
    cv::Mat row, result;
    {
        pinpix::Client client(socket);
        cv::Mat whole = client.mat(4, 4, CV_8UC1);
        whole = 7;
        row = whole.row(0);
        result = client.process(whole).mat.row(1);
    }
    CHECK(same(row, result) && row.at<uchar>(3) == 7);
    void *const page = row.data;
    CHECK(msync(page, 1, MS_ASYNC) == 0);
    row.release();
    result.release();
    CHECK(msync(page, 1, MS_ASYNC) != 0);
}

} // namespace

int main(int argc, char **argv) // NOLINT(*exception-escape): one fails the test
{
    pinpix::Client client(argv[1]);
    if (argc > 2) {
        gpu_mats(client);
        return 0;
    }
    regions_of_each_type(client);
    reallocated_mats(client);
    tensors_and_errors(client);
    views_own_their_memory(argv[1]);
}
