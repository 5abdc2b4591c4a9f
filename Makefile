# CONTRIBUTING.md says what each target needs.

VERSION ?= $(shell packaging/version)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# The other targets need only Go, and may run while the tools are half installed.
lint e2e bench soak install-check: export PATH := $(shell .ci/tools dir)/bin:$(PATH):$(CURDIR)/bin

.PHONY: build test lint e2e bench soak simulate dist install-check tools

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/metalsync ./cmd/metalsync

test:
	go vet ./...
	go test ./...

lint:
	@.ci/tools lint
	env golangci-lint run ./...

e2e:
	@.ci/tools check
	.ci/e2e

bench:
	go run -tags e2e ./bench

soak:
	go run -tags e2e ./bench soak

simulate:
	go test ./internal/simulation -seeds 10000 -timeout 0

dist:
	go run ./packaging/dist -version '$(VERSION)' -out dist $(PLATFORMS)

install-check:
	.ci/install-check

tools:
	.ci/tools debian
	.ci/tools conda
	.ci/tools promtool
