GO ?= go
PREFIX ?= $(HOME)/.local
# -buildvcs puts the commit into --version, where there is one.
BUILD = CGO_ENABLED=0 $(GO) build -trimpath -buildvcs=auto
# With the flags of a build, the two share their compiled packages. Only -race needs cgo.
TEST = CGO_ENABLED=$(if $(findstring -race,$(TESTFLAGS)),1,0) $(GO) test -trimpath $(TESTFLAGS)
# -short leaves the slowest tests to test-all.
SHORT = -short
# The local cluster's class, kata-standin, runs on runc.
LOCAL = --image localhost/busybox:local --allow-host-kernel

.PHONY: build install dist release completions demo docs lint test test-all unit race e2e e2e-long e2e-kata fuzz bench pool soak soak-mix soak-guest soak-hour soak-kata clean

build:
	$(BUILD) -o bin/podchurn .

install: build
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install bin/podchurn "$(DESTDIR)$(PREFIX)/bin/podchurn"
	ln -sf podchurn "$(DESTDIR)$(PREFIX)/bin/kubectl-podchurn"

# GORELEASER_FLAGS=--skip=docker leaves the images out.
dist:
	goreleaser release --clean --snapshot $(GORELEASER_FLAGS)

release:
	goreleaser release --clean $(GORELEASER_FLAGS)

completions: build
	mkdir -p bin/completions
	for shell in bash zsh fish; do bin/podchurn completion $$shell >bin/completions/podchurn.$$shell || exit 1; done

demo: build
	@if why=$$(hack/cluster can-run 2>&1 && hack/cluster install 2>&1); then \
	  hack/cluster with bin/podchurn --qps 2 --duration 30s $(LOCAL); \
	else \
	  echo "$$(echo "$$why" | tail -n 1); so this demo is simulated"; \
	  bin/podchurn --simulate --qps 2 --duration 30s; \
	fi

docs:
	$(GO) test ./internal/cli -run TestGeneratedTables -update

# With the flags of a build, the two share their compiled packages.
lint: export CGO_ENABLED = 0
lint: export GOFLAGS := $(shell $(GO) env GOFLAGS) -trimpath
# The linter caches findings with their absolute paths, so a cache from another checkout makes it miss //nolint.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "gofmt -w $$unformatted"; exit 1; }
	$(GO) vet ./...
	golangci-lint run
	$(GO) run ./hack/stylecheck main.go hack internal
	shellcheck -x .ci/run hack/cluster hack/cluster.d/*.sh hack/cluster.d/restricted-runc hack/with-images deploy/github/step \
	  internal/agent/script/*.sh internal/guest/*.sh internal/scenario/background/*.sh internal/repro/script.sh

test: unit e2e

test-all:
	$(MAKE) test SHORT=

# On a small machine, the longest simulations can outlast go test's own 10 minutes.
unit:
	$(TEST) $(SHORT) -timeout 30m $$($(GO) list ./... | grep -v /test/e2e)

# The packages that share memory between goroutines. Whole runs are ten times slower with the race detector,
# so one test stands for each kind.
RACE = $(GO) test -race -trimpath -short
RACE_CHURNS = HealthyRun|Outages|Interrupt.*CleansUp|CreatesThatLandLate|EachWaveIsTimed|SlowDisk.*|ADiskThatComesBack.*
RACE_AGENTS = LeakIsFoundDuringALongRun|FaultsKeepTheirShare.*|WearKeepsItsRates.*|AgentsAreCalled.*
RACE_SEARCHES = NextExploreGoesOnShrinking|ReproFindsTheOneNode|SizeNamesTheCallThatGrew|DensityAndTheAnswer
RACE_RUNS = $(RACE_CHURNS)|$(RACE_AGENTS)|$(RACE_SEARCHES)
race:
	@set -f; for name in $(subst |, ,$(RACE_RUNS)); do \
	  grep -rqE "^func Test$$name\(" internal/run || { echo "internal/run has no Test$$name; correct its name in the Makefile"; exit 1; }; \
	done
	$(RACE) $(addprefix ./internal/,agent cluster/... engine leak metrics watch wear workload)
	$(RACE) -run '^Test($(RACE_RUNS))$$' ./internal/run

# -v, so that a skip is seen.
e2e:
	$(TEST) $(SHORT) -count=1 -v -timeout 90m -parallel 4 ./test/e2e

e2e-long:
	E2E_LONG=1 $(TEST) -count=1 -v -timeout 70m -run '^TestLong' ./test/e2e

# CLUSTER_KATA=/opt/kata make e2e-kata
e2e-kata:
	@hack/cluster kata-classes >/dev/null
	$(TEST) -short -count=1 -v -timeout 120m -run '^TestKata' ./test/e2e

fuzz:
	$(GO) test -run '^$$' -fuzz FuzzVerify -fuzztime 1m -fuzzminimizetime 1s ./internal/run

bench: build
	$(BUILD) -o bin/bareloop ./hack/bareloop
	$(BUILD) -o bin/bench ./hack/bench
	hack/cluster with --no-node bin/bench

# podchurn --qps 50 --duration 30m, on 200 nodes that kwok simulates.
pool: build
	$(BUILD) -o bin/bench ./hack/bench
	CLUSTER_POOL=200 hack/cluster with --no-node bin/bench pool

# CLUSTER_K8S=1.29.4 make soak tries another kubelet.
soak: build
	hack/cluster with bin/podchurn --qps 3 --count 3000 --node-checks $(LOCAL)

# with-images builds the gRPC server where there is no route out, so its modules are fetched first.
soak-mix: build
	$(GO) mod download
	hack/cluster with hack/with-images bin/podchurn --qps 1.5 --duration 10m \
	  --scenario churn,probes,conformance --grpc-image localhost/grpchealth:local $(LOCAL)

soak-guest: build
	hack/cluster with bin/podchurn --qps 1 --duration 10m --scenario streams,volumes,network,hooks,resources $(LOCAL)

soak-hour: SOAK := results/soak-$(shell date -u +%Y%m%d-%H%M%S)
soak-hour: build
	CLUSTER_NODES=2 hack/cluster with bin/podchurn --qps 1.5 --duration 1h --node-agent --node-checks \
	  --out $(SOAK) --record $(SOAK)/recording.jsonl.gz --scenario churn,streams,volumes,network,hooks,resources $(LOCAL)

# The default rate suits emulated VMs on two cores.
KATA_QPS = 0.1
KATA_PODS = 300
soak-kata: build
	@classes=$$(hack/cluster kata-classes) && for class in $$classes; do \
	  hack/cluster with bin/podchurn --runtime-class $$class --qps $(KATA_QPS) --count $(KATA_PODS) --max-in-flight 4 \
	    --node-agent --image localhost/busybox:local || failed=1; \
	done && test -z "$$failed"

clean:
	rm -rf bin dist
