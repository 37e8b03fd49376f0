# `make` builds bin/. `make demo` and `make test` also install what they need.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DELETE_ON_ERROR:

PRELUDE := pkg/jsworker/prelude
RUNTIME := bin/nativesandbox-runtime
# Builds, tests and linters share these, and so compile each package once. A -tags flag must repeat the tags.
TAGS := netgo,osusergo
SHARED_FLAGS := -trimpath -tags=$(TAGS) -gcflags=all=-dwarf=false
export GOFLAGS := $(filter-out $(SHARED_FLAGS),$(GOFLAGS)) $(SHARED_FLAGS)
# `make lint` runs go vet.
TEST := go test -vet=off
# Runs a Go command with V8's headers and library in reach.
WITH_V8 := set -a; . build/v8.env; set +a;

.PHONY: all commands runtime demo test test-needs test-unit test-integration test-cgroup2 test-race
.PHONY: lint soak fuzz clean FORCE

all: commands runtime

# Go knows best what is out of date.
commands:
	CGO_ENABLED=0 go build -buildvcs=auto -tags $(TAGS),urfave_cli_no_docs -ldflags='-s -w' -o bin/ \
		$(filter-out %-launcher %-worker,$(wildcard ./cmd/*))
	CGO_ENABLED=1 go build -ldflags='-s -w -extldflags=-static' -o bin/ ./cmd/nativesandbox-launcher

runtime: $(RUNTIME)/runtime.json

build/v8.env: hack/find-v8 $(if $(V8_PREFIX),FORCE)
	@mkdir -p build
	hack/need g++:g++
	hack/find-v8 > $@

build/nativesandbox-worker: build/v8.env FORCE
	$(WITH_V8) go build -buildvcs=false -tags $(TAGS),v8 -ldflags='-s -w' -o $@.new ./cmd/nativesandbox-worker
	@if cmp -s $@.new $@; then :; else rm -f $@; cp $@.new $@; fi

%/node_modules/.package-lock.json: %/package-lock.json | build/v8.env
	hack/need npm:npm
	cd $* && npm ci --no-audit --no-fund --ignore-scripts --loglevel=error

# The worker with its loader, its libraries, the prelude and the snapshot: all that it needs in an empty root.
$(RUNTIME)/runtime.json: build/nativesandbox-worker $(PRELUDE)/node_modules/.package-lock.json $(PRELUDE)/package.json \
		$(shell find $(PRELUDE)/src hack/prelude)
	rm -rf build/runtime
	go run ./hack/prelude $(PRELUDE) build/runtime/prelude
	build/nativesandbox-worker pack build/runtime
	chmod -R a+rX build/runtime/{prelude,*.json,*.bin}
	mkdir -p bin && rm -rf $(RUNTIME) && mv build/runtime $(RUNTIME)

demo: all
	hack/demo

# The tests make containers, so they need root.
test: test-unit test-integration test-cgroup2

# The tests run only their own JavaScript, so Debian's V8 will do. hack/demo sets this for itself.
test-unit test-integration test-race test-dist soak fuzz: export NATIVESANDBOX_ALLOW_OLD_V8 := 1

NODE_LOCKS := $(shell git ls-files '*/package-lock.json' | grep -v '^hack/')
NODE_PACKAGES := $(patsubst %/package-lock.json,%/node_modules/.package-lock.json,$(NODE_LOCKS))

# The upgrade tests have the last release write a state folder, and leave sandboxes running.
LAST_RELEASE := 080eb3b
build/released/nativesandbox:
	rm -rf build/released build/released-source && mkdir -p build/released-source
	git archive $(LAST_RELEASE) | tar -x -C build/released-source
	$(MAKE) -C build/released-source commands
	mv build/released-source/bin build/released && rm -rf build/released-source

build/debian/root.tar: hack/debian-fixture
	hack/debian-fixture $(@D)

test-needs: all build/released/nativesandbox build/debian/root.tar $(NODE_PACKAGES)
	hack/need git:git iproute2:ip nftables:nft postgresql pgbouncer python3:python3 curl:curl ca-certificates \
		busybox-static e2fsprogs openssl strace procps default-jre-headless:java chromium:chromium
	hack/need redis-server:redis-server sudo libcap2-bin iputils-ping uidmap
	hack/need python3-ipykernel python3-matplotlib python3-pandas python3-pip nodejs:/usr/bin/node
	hack/need-kubernetes

test-unit: test-needs
	$(TEST) ./...
	$(WITH_V8) $(TEST) -tags $(TAGS),v8 ./pkg/jsworker/internal/engine

test-integration: test-needs
	$(TEST) -tags $(TAGS),integration -count=1 -timeout=45m ./integration/...

test-cgroup2: test-needs
	hack/need qemu-system-x86 busybox-static cpio kmod xz-utils iproute2 nftables procps slirp4netns systemd
	hack/test-cgroup2

# The packages that share state between goroutines. The detector compiles all that they import anew.
test-race: test-needs
	$(TEST) -race $(addprefix ./internal/,api/... container/agentproto edge/... egress \
		js/netservice js/wire workerpool/... workflow/...) ./pkg/sandbox/...

soak: test-needs
	SOAK_DURATION=$${SOAK_DURATION:-200s} \
		$(TEST) -tags $(TAGS),integration -count=1 -timeout=1h -run TestSoak -v ./integration/

# FUZZ picks targets by a pattern of their folder and name.
fuzz: all
	hack/fuzz "$${FUZZ_TIME:-10m}" "$${FUZZ:-.}"

lint: build/v8.env $(NODE_PACKAGES)
	$(WITH_V8) hack/lint

clean:
	rm -rf bin build dist

-include hack/dist.mk hack/bench/bench.mk hack/image/image.mk
