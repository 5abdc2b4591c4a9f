FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=0.0.0-dev
RUN CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags "-s -w -X main.version=$VERSION" \
        -o /out/usr/local/bin/metalsync ./cmd/metalsync \
    && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ca-certificates.crt \
    && install -D -m 644 LICENSE /out/usr/share/doc/metalsync/LICENSE \
    && install -d -m 1777 /out/tmp \
    && echo 'metalsync:x:65532:65532::/tmp:' >/out/etc/passwd

# Git, SSH and the time zones are built into the binary.
FROM scratch
COPY --from=build /out/ /
ENV HOME=/tmp
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/metalsync"]
