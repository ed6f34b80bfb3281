# Builds the same content as `make image`, which needs no Docker (hack/image).
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH \
    go build -ldflags='-s -w' -o /rootfs/usr/local/bin/ ./cmd/troth ./cmd/troth-runner
RUN mkdir /rootfs/etc && mkdir -m 1777 /rootfs/tmp \
    && echo 'nonroot:x:65532:65532::/tmp:/sbin/nologin' >/rootfs/etc/passwd \
    && echo 'nonroot:x:65532:' >/rootfs/etc/group

FROM scratch
COPY --from=build /rootfs/ /
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/troth"]
