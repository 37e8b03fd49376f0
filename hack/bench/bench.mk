.PHONY: bench

PEERS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/nativesandbox/peers

$(PEERS)/bin/crun:
	@conda=$$(command -v micromamba mamba conda | head -n 1) || true; \
	  [ -n "$$conda" ] || { echo "the peers come from conda-forge; install micromamba" >&2; exit 1; }; \
	  "$$conda" create -y -q -p $(PEERS) --override-channels -c conda-forge runc crun deno

NPM_PROJECT := integration/testdata/npm

build/bench-npm/cache: $(NPM_PROJECT)/package-lock.json
	rm -rf $(@D) && mkdir -p $(@D) && cp $(NPM_PROJECT)/package*.json $(@D)
	cd $(@D) && npm ci --cache cache --ignore-scripts --no-audit --no-fund --loglevel=error && rm -rf node_modules

# The upgrade tests' build of the last release has no worker.
build/released-whole/nativesandbox:
	rm -rf $(@D) $(@D)-source && mkdir -p $(@D)-source
	git archive $(LAST_RELEASE) | tar -x -C $(@D)-source
	$(MAKE) -C $(@D)-source all
	mv $(@D)-source/bin $(@D) && rm -rf $(@D)-source

bench: build/released-whole/nativesandbox integration/testdata/frameworks/sveltekit/node_modules/.package-lock.json
bench: integration/testdata/e2b/node_modules/.package-lock.json

# BENCH is a regexp that picks groups; only a full run redraws the manual's table and chart. It needs root.
bench: all $(PEERS)/bin/crun hack/bench/node_modules/.package-lock.json build/bench-npm/cache
	hack/need bubblewrap:bwrap wrk:wrk iproute2:ip npm:/usr/bin/npm
	go build -o build/bench ./hack/bench
	. build/v8.env; workerd=$$(echo $(CURDIR)/hack/bench/node_modules/@cloudflare/workerd-*/bin); \
	  PATH="$(CURDIR)/bin:$(PEERS)/bin:$$V8_PREFIX/bin:$$workerd:$$PATH" \
	  unshare --net sh -c 'ip link set lo up && exec build/bench "$(BENCH)"'
