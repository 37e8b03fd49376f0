# The OCI image: see docs/kubernetes.md.
# More of Debian's packages for the template "base".
IMAGE_PACKAGES ?=

.PHONY: image

image: all build/image/root.tar
	hack/dist/stage build/image/stage
	$(WITH_V8) hack/dist/licenses build/image/stage/share/doc/nativesandbox/licenses
	go run ./hack/image build/image/root.tar build/image/stage dist/image

# It changes only when the list does.
build/image/packages: FORCE
	@mkdir -p $(@D)
	@echo '$(IMAGE_PACKAGES)' | cmp -s - $@ || echo '$(IMAGE_PACKAGES)' >$@

build/image/root.tar: hack/image/root build/image/packages
	hack/image/root $@ $(IMAGE_PACKAGES)

RUNC := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/nativesandbox/runc/bin/runc

$(RUNC):
	micromamba create -y -q -p $(RUNC:/bin/runc=) --override-channels -c conda-forge runc

.PHONY: test-image
test: test-image

test-image: image test-needs $(if $(shell command -v micromamba),$(RUNC))
	$(TEST) -tags $(TAGS),integration,image -count=1 -run '^TestTheBuiltImage' ./integration/
