//go:build integration

package integration

import (
	"archive/tar"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

func (h *host) pushSnapshot(snapshot, ref string) sandbox.PushedSnapshot {
	h.t.Helper()
	return jsonOf[sandbox.PushedSnapshot](h, "snapshot", "push", snapshot, ref, "--json")
}

func fetchImage(t *testing.T, ref string) v1.Image {
	parsed, err := name.ParseReference(ref)
	succeed(t, err)
	image, err := remote.Image(parsed)
	succeed(t, err)
	return image
}

func firstLayerOf(t *testing.T, ref string) v1.Hash {
	manifest, err := fetchImage(t, ref).Manifest()
	succeed(t, err)
	return manifest.Layers[0].Digest
}

// filesOf lists the plain files and hard links of an image, as another tool unpacks it.
func filesOf(t *testing.T, image v1.Image) string {
	archive := mutate.Extract(image)
	defer archive.Close()
	var names []string
	for reader := tar.NewReader(archive); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			slices.Sort(names)
			return strings.Join(names, " ")
		}
		succeed(t, err)
		if header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeLink {
			names = append(names, header.Name)
		}
	}
}

func TestKernelAPushedSnapshotIsAnImageAndComesBackAsASnapshot(t *testing.T) {
	t.Parallel()
	from := newHost(t)
	registry := imagetest.Registry(t, nil)
	base := pushImage(t, registry+"/base:1",
		imagetest.File("app/lib/kept", "kept"), imagetest.File("app/lib/gone", ""), imagetest.File("app/old/file", ""),
		imagetest.File("app/gone", ""), imagetest.File("workspace/seed", "seed"), imagetest.File("workspace/gone", ""))
	from.create("first", "--image", base, "--network", "none", "--env", "TOKEN=hunter2")
	from.sh("first", `b=busybox; $b mv /app/lib /app/lib2; rm -r /app/gone /app/old gone; $b mkdir /app/old tree
		echo new >/app/old/new; echo a >tree/a; $b ln tree/a linked; $b ln -s /nowhere link; echo x >/deleted-later
		$b chown 7:8 tree/a /app/old; $b chmod 640 tree/a; $b chmod 4750 /app/old/new`)
	from.ok("fork", "first", "box")
	from.sh("box", `b=busybox; $b mkdir /srv; $b mv /app/lib2 /srv/lib; rm /srv/lib/gone /deleted-later`)
	from.snapshot("box", "saved", "--label", "team=blue")
	pushed := from.pushSnapshot("saved", registry+"/saved:1")
	expect(t, "the reference", pushed.Ref, registry+"/saved@"+pushed.Digest)

	image := fetchImage(t, pushed.Ref)
	expect(t, "what another tool unpacks", filesOf(t, image),
		"app/old/new srv/lib/kept tools/busybox workspace/linked workspace/seed workspace/tree/a")
	config, err := image.RawConfigFile()
	succeed(t, err)
	expect(t, "it has the sandbox's variable", strings.Contains(string(config), "hunter2"), false)

	const describe = `echo $GREETING; cd /; busybox find app srv workspace | busybox sort | while read -r f; do
		if [ -f $f ]; then stat -c '%n %a %u:%g %h %s %Y' $f; else stat -c '%N %a %u:%g' $f; fi; done`
	want := from.sh("box", describe)
	to := newHost(t)
	pulled := jsonOf[sandbox.SnapshotInfo](to, "snapshot", "pull", pushed.Ref, "back", "--label", "a=b", "--json")
	expect(t, "its labels", pulled.Labels["team"]+pulled.Labels["a"], "blueb")
	expect(t, "its image", pulled.Image, base)
	to.create("from", "--from", "back", "--network", "none")
	expect(t, "the files from the snapshot", to.sh("from", describe), want)
	to.create("image", "--image", registry+"/saved:1", "--network", "none")
	expect(t, "the files from the image", to.sh("image", describe), want)
	to.fails(1, "--replace", "snapshot", "pull", pushed.Ref, "back")
	again := jsonOf[sandbox.SnapshotInfo](to, "snapshot", "pull", pushed.Ref, "back", "--replace", "--json")
	expect(t, "what a second pull adds", again.AddedBytes, 0)

	to.sh("from", "echo more >more")
	to.snapshot("from", "onward")
	onward := to.pushSnapshot("onward", registry+"/saved:2")
	expect(t, "the image's layer is sent again", firstLayerOf(t, onward.Ref) != firstLayerOf(t, pushed.Ref), false)
	from.ok("snapshot", "pull", onward.Ref, "home")
	expect(t, "back at home", from.ok("run", "--from", "home", "--network", "none", "cat", "more"), "more")
	from.checkNoLayersLeft()
	to.checkNoLayersLeft()
}

func TestKernelASnapshotOfTheDefaultRootTravelsWithoutTheHostsFiles(t *testing.T) {
	t.Parallel()
	from := newHost(t)
	ref := imagetest.Registry(t, nil) + "/changes:1"
	from.create("box", "--network", "none")
	from.sh("box", `mkdir -p tree /opt/app; echo a >tree/a; ln tree/a linked; mkfifo fifo; ln -s /nowhere link
		echo id >/opt/app/id; chown 7:8 /opt/app/id tree || true; chmod 4750 /opt/app/id; chmod 500 tree
		truncate -s 20M sparse; echo end >>sparse; printf odd >"$(printf 'a\n\377')"; chmod 710 /workspace
		echo mine >/usr/local/share/mine; rm /etc/shells
		python3 -Bc 'import os; os.setxattr("linked", "user.mine", b"1")'`)
	if os.Geteuid() == 0 { // only then does the sandbox own /usr
		from.sh("box", "mv /usr/share/misc /usr/share/misc2; rm /usr/bin/yes")
	}
	from.snapshot("box", "saved")
	from.pushSnapshot("saved", ref)
	expect(t, "the image's files", filesOf(t, fetchImage(t, ref)),
		"opt/app/id usr/local/share/mine workspace/a\n\377 workspace/linked workspace/sparse workspace/tree/a")

	const describe = describeFiles + `; ls /etc/shells /usr/bin/yes 2>&1
		python3 -Bc 'import os; print(os.getxattr("workspace/linked", "user.mine"))'`
	want := from.sh("box", describe)
	to := newHost(t)
	to.create("image", "--image", ref, "--network", "none")
	expect(t, "the files from the image", to.sh("image", describe), want)
	to.sh("image", "echo kept >kept")
	to.ok("images", "prune")
	to.create("image", "--image", ref, "--network", "none")
	expect(t, "the same image again", to.sh("image", "cat kept"), "kept")
	pulled := jsonOf[sandbox.SnapshotInfo](to, "snapshot", "pull", ref, "back", "--json")
	expect(t, "holes take no room", pulled.SizeBytes < 1<<20, true)
	to.create("from", "--from", "back", "--network", "none")
	expect(t, "the files from the snapshot", to.sh("from", describe), want)
	to.checkNoLayersLeft()
}

func TestWhatCannotTravelIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	registry := imagetest.Registry(t, nil)
	locked := imagetest.Registry(t, func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusForbidden)
		return true
	})
	h.create("box", "--network", "none")
	h.snapshot("box", "plain")
	h.fails(1, "docker login", "snapshot", "push", "plain", locked+"/a")
	h.fails(1, "no snapshot is named", "snapshot", "push", "missing", registry+"/a")
	h.fails(2, "lower case", "snapshot", "push", "plain", registry+"/Upper")
	h.fails(2, "to a registry", "snapshot", "push", "plain", "oci:"+t.TempDir())
	h.fails(2, "not a pushed snapshot", "snapshot", "pull", pushImage(t, registry+"/ordinary"), "other")
	h.sh("box", "touch .wh.file")
	h.snapshot("box", "marked")
	h.fails(1, "means a deletion", "snapshot", "push", "marked", registry+"/a")
	h.sh("box", "rm .wh.file; truncate -s 50G sparse")
	h.snapshot("box", "huge")
	h.fails(1, "NATIVESANDBOX_MAX_IMAGE_SIZE", "snapshot", "push", "huge", registry+"/a")
	h.checkNoLayersLeft()
}
