# From the top of the checkout: docker build -f deploy/Dockerfile -t pinpix .
#
# BASE has the CUDA toolkit: a CUDA "devel" image, or on JetPack 5 and 6 the l4t-jetpack image of the
# release. RUNTIME may be a smaller one of the same Ubuntu, since the archive brings its libraries.
ARG BASE=nvidia/cuda:12.6.3-devel-ubuntu22.04
ARG RUNTIME=${BASE}

FROM ${BASE} AS build
WORKDIR /src
COPY deploy/install-deps.sh deploy/
RUN deploy/install-deps.sh run && apt-get update && apt-get install -y --no-install-recommends xz-utils
COPY . .
RUN make dist && mkdir /opt/pinpix && tar -xf build/pinpix-*.tar.xz -C /opt/pinpix --strip-components=1

FROM ${RUNTIME}
COPY --from=build /opt/pinpix /opt/pinpix
# JetPack 6 and 7 also need the host's group render, whose number only `docker run` can know: see
# docs/deploy.md.
RUN useradd --system --create-home --groups video pinpix
USER pinpix
ENV PATH=/opt/pinpix/bin:$PATH PINPIX_LISTEN=0.0.0.0:8080
# Without these, NVIDIA's container runtime gives a plain Ubuntu image no GPU, driver or video decoder.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
EXPOSE 8080
ENTRYPOINT ["pinpixd"]
