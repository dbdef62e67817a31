/* opencv FRAME_SOCKET IN OUT.png: makes a 512x512 grey PNG of a picture in a cv::Mat. */
#include <fstream>
#include <iostream>
#include <pinpix_opencv.hpp>

int main(int argc, char **argv)
try {
    if (argc != 4)
        throw std::invalid_argument("usage: opencv FRAME_SOCKET IN OUT.png");
    pinpix::Client client(argv[1]);
    const cv::Mat photo = client.process_file(argv[2]).mat;
    cv::Mat frame = client.mat(photo.rows, photo.cols, CV_8UC3); /* the server maps it too */
    photo.copyTo(frame);                                         /* or: camera.read(frame) */

    const pinpix::Result png =
        client.process(frame, "width=512&height=512&fit=fill&filter=cubic&color=gray&format=png");
    std::cout << client.memory_of(frame) << " memory, " << png.stats.bytes_host_copied
              << " bytes copied\n";
    return !std::ofstream(argv[3], std::ios::binary)
                .write(png.mat.ptr<char>(), png.mat.cols)
                .flush();
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
