# CONTRIBUTING.md says what each target needs.

VERSION ?= $(shell packaging/version)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# The other targets need only Go, and may run while the tools are half installed.
lint e2e e2e-machines e2e-oldest e2e-newest contract-oldest bench bench-cluster soak install-check: export PATH := $(shell .ci/tools dir)/bin:$(PATH):$(CURDIR)/bin

.PHONY: build test race race-quick lint bench bench-cluster soak mutate simulate dist api-check install-check tools
.PHONY: e2e e2e-oldest e2e-newest contract-oldest e2e-machines e2e-one-machine lab

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/metalsync ./cmd/metalsync

test:
	go vet ./...
	go test -timeout 30m ./...

# The race detector needs everything compiled afresh, so race-quick keeps to the packages that
# have neither client-go nor a forge's SDK, and to the one scenario that proves little without it.
RACE = CGO_ENABLED=1 go test -race -tags kustomize_disable_go_plugin_support -vet=off -timeout 30m
RACE_QUICK = $(addprefix ./internal/,gitrepo hooks ironic redfish secrets sim transport)
RACE_SLOW = ./agent ./inventory $(addprefix ./internal/,demo forge lease plan render review scenario)
RACE_SCENARIO = TestASnapshotIsNotWrittenToByLaterRounds

race:
	$(RACE) $(RACE_QUICK) $(RACE_SLOW)

race-quick:
	$(RACE) $(RACE_QUICK)
	@grep -q 'func $(RACE_SCENARIO)(' internal/scenario/*_test.go || { echo 'there is no $(RACE_SCENARIO)' >&2; exit 1; }
	$(RACE) ./internal/scenario -run '^$(RACE_SCENARIO)$$'

# With -trimpath, a cache that two checkouts share gives each the other's paths, which no exclusion matches.
lint:
	@.ci/tools lint
	env GOLANGCI_LINT_CACHE=$(CURDIR)/bin/.lint-cache golangci-lint run ./...
	.ci/lint-scripts

e2e:
	@.ci/tools check
	.ci/e2e

e2e-oldest:
	@.ci/tools check
	METALSYNC_IRONIC=21.4 .ci/e2e

# Only the contract suite and the client's tests.
CONTRACT = go test -tags e2e -count 1 -timeout 45m -run RealIronic ./internal/sim ./internal/ironic

contract-oldest:
	METALSYNC_IRONIC=21.4 $(CONTRACT)

# The newest Ironic takes several times the CPU, so it gets only the tests in these files.
LIFECYCLE = ^($(shell cd e2e && sed -n 's/^func \(Test[A-Za-z0-9]*\).*/\1/p' lifecycle_test.go grant_test.go adoption_test.go images_test.go | paste -s -d '|' -))$$

e2e-newest:
	@.ci/tools check
	.ci/tools sid
	METALSYNC_IRONIC=newest $(CONTRACT)
	METALSYNC_IRONIC=newest go test -tags e2e -count 1 -timeout 0 -parallel 4 ./e2e -run '$(LIFECYCLE)'

MACHINES = go test -tags e2e,machines -count 1 -v ./e2e/machines
ONE_MACHINE = TestADeploymentAndAReimage

e2e-machines:
	.ci/tools conda
	.ci/tools trixie
	.ci/tools sid
	.ci/tools machines
	$(MACHINES) -timeout 0

e2e-one-machine:
	@grep -q 'func $(ONE_MACHINE)(' e2e/machines/*_test.go || { echo 'there is no $(ONE_MACHINE)' >&2; exit 1; }
	.ci/tools trixie
	.ci/tools machines
	$(MACHINES) -timeout 20m -run '^$(ONE_MACHINE)$$'

lab: build
	.ci/tools trixie
	.ci/tools machines
	go run ./internal/lab/machines/shell -metalsync bin/metalsync

api-check:
	.ci/api-check

bench:
	go run -tags e2e ./bench

bench-cluster:
	go run -tags e2e ./bench cluster

soak:
	go run -tags e2e ./bench soak

mutate:
	go run ./internal/mutate

simulate:
	go test ./internal/simulation -seeds 10000 -timeout 0

dist:
	go run ./packaging/dist -version '$(VERSION)' -out dist $(PLATFORMS)

install-check:
	.ci/install-check

tools:
	.ci/tools debian
	.ci/tools trixie
	.ci/tools conda
	.ci/tools promtool
	.ci/tools cloud-init
