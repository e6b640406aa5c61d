# podman build -t gpu-datapath-exporter:0.1.0 .
# The NVIDIA runtime adds the driver's libraries when a container starts.
ARG BUILDER=golang:1.26-bookworm
FROM ${BUILDER} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download && apt-get update
COPY . .
ARG VERSION
RUN deploy/image/rootfs.sh /rootfs

FROM scratch
COPY --from=build /rootfs /
ENV PATH=/usr/local/bin:/usr/bin:/usr/sbin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics
USER 65534:65534
EXPOSE 10075
ENTRYPOINT ["/usr/bin/gpu-datapath-exporter"]
