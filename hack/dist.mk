# Installing and packaging: see docs/install.md.
PREFIX ?= /usr/local
# "fast" makes larger packages in a few seconds.
COMPRESSION ?= best
export PREFIX DESTDIR

.PHONY: stage install uninstall dist test-dist docs

stage: all
	hack/dist/stage build/stage

install: stage
	hack/dist/install build/stage

uninstall:
	hack/dist/install --remove

dist: stage
	$(WITH_V8) hack/dist/package build/stage dist $(COMPRESSION)

test: test-dist

test-dist: stage test-needs
	hack/need systemd:systemd-analyze
	$(WITH_V8) hack/dist/package build/stage build/test-dist fast
	$(TEST) -tags $(TAGS),integration,dist -count=1 -run '^TestDist' ./integration/

# Rewrites docs/cli.md from the commands' help.
docs:
	go test ./cmd/nativesandbox -run '^TestReference' -update
