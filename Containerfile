FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
ARG TARGETARCH
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags '-s -w' -o /podchurn .

# OpenShift CI runs a step's commands under /bin/bash. This base has that, and the CA certificates.
FROM registry.access.redhat.com/ubi9/ubi-minimal AS base
USER 65532:65532
ENTRYPOINT ["/podchurn"]

# goreleaser puts the binary that it has built into the context.
FROM base AS release
COPY podchurn /podchurn

FROM base
COPY --from=build /podchurn /podchurn
