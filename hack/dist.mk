# Installing and packaging: see docs/install.md.
PREFIX ?= /usr/local
# "fast" makes larger packages in a few seconds.
COMPRESSION ?= best
export PREFIX DESTDIR
STAGE := build/stage

.PHONY: stage install uninstall dist test-dist docs

stage: all
	hack/dist/stage $(STAGE)

install: stage
	hack/dist/install $(STAGE)

uninstall:
	hack/dist/install --remove

# A package goes to other people, so nothing allows it an outdated V8.
dist: stage
	$(WITH_V8) env -u NATIVESANDBOX_ALLOW_OLD_V8 hack/dist/package $(STAGE) dist $(COMPRESSION)

test: test-dist

test-dist: stage test-needs
	hack/need systemd:systemd-analyze
	$(WITH_V8) hack/dist/package $(STAGE) build/test-dist fast
	$(TEST) -tags $(TAGS),integration,dist -count=1 -run '^TestDist' ./integration/

# Rewrites docs/cli.md from the commands' help.
docs:
	go test ./internal/cli/servecmd -run '^TestReference' -update
