//go:build integration

package integration

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// debianFixture is what hack/debian-fixture makes.
const debianFixture = "../build/debian/"

// debianImage returns the name of an image of a small Debian.
func debianImage(t *testing.T) string {
	t.Helper()
	layer, err := tarball.LayerFromFile(debianFixture+"root.tar", tarball.WithCompressionLevel(0))
	require(t, err == nil, "`make build/debian/root.tar`")
	folder, err := layout.Write(filepath.Join(t.TempDir(), "debian"), empty.Index)
	succeed(t, err)
	succeed(t, folder.AppendImage(imagetest.Image(t, nil, layer)))
	return "oci:" + string(folder)
}

const installServers = `
	echo 'deb [trusted=yes] http://mirror.test/ ./' >/etc/apt/sources.list
	apt-get -qq update
	DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends nginx postgresql sudo`

const startServers = `
	service postgresql start >/dev/null
	service nginx start >/dev/null
	until pg_isready -q; do sleep 0.1; done`

// serverOwners prints who runs nginx and who runs PostgreSQL.
const serverOwners = `
	for name in nginx postgres; do
		grep -lx "$name" /proc/[0-9]*/comm | while read -r comm; do
			id -nu "$(awk '/^Uid/ { print $2 }' "${comm%comm}status")"
		done | sort -u | xargs
	done`

func TestADebianMachineIsInstalledForkedPublishedShrunkAndClosed(t *testing.T) {
	image := debianImage(t)
	_, err := os.Stat(debianFixture + "mirror/Packages")
	succeed(t, err)
	n := newInternet(t)
	n.serveWeb(http.FileServer(http.Dir(debianFixture + "mirror")))
	h := n.h
	sh := func(name, script string) string {
		return strings.TrimSpace(h.ok("exec", name, "--", "sh", "-ec", script))
	}
	query := func(name, sql string) string {
		return strings.TrimSpace(h.ok("exec", "-u", "postgres", name, "--", "psql", "-qAtc", sql))
	}

	h.ok("create", "base", "--image", image, "--memory", "1GiB")
	sh("base", installServers)
	sh("base", startServers)
	expect(t, "the servers' users", sh("base", serverOwners), "root www-data\npostgres")
	sh("base", `sudo -u postgres psql -qc "create table teas (name text); insert into teas values ('sencha')"`)

	// PostgreSQL is running, so each fork starts from what a crash at that instant would leave.
	h.ok("snapshot", "create", "base", "installed")
	forks := []string{"restored", "one", "two", "three"}
	for i, name := range forks {
		start := []string{"fork", "base", name}
		if i == 0 {
			start = []string{"create", name, "--from", "installed", "--memory", "1GiB"}
		}
		h.ok(append(start, "--publish", "0:80")...)
		sh(name, "echo "+name+" >/var/www/html/index.html"+startServers)
		query(name, "insert into teas values ('"+name+"')")
	}
	for _, name := range forks {
		expect(t, "the page of "+name, publishedPage(t, h.inspect(name)), name)
		expect(t, "the rows of "+name, query(name, "table teas"), "sencha\n"+name)
	}
	expect(t, "the parent's rows", query("base", "table teas"), "sencha")

	server := sh("two", "cat /run/nginx.pid")
	h.ok("update", "two", "--memory", "256MiB", "--allow-host", "mirror.test")
	expect(t, "the kernel's limit", sh("two", "cat /sys/fs/cgroup/memory.max"), strconv.Itoa(256<<20))
	expect(t, "the server after the update", sh("two", `kill -0 "$(cat /run/nginx.pid)"; cat /run/nginx.pid`), server)
	expect(t, "its page", publishedPage(t, h.inspect("two")), "two")
	expect(t, "its rows", query("two", "table teas"), "sencha\ntwo")

	const reach = `for host in mirror.test "$1" ` + outsideAddress + `; do
		curl -fsm 5 -o /dev/null "http://$host/Packages" && echo yes || echo no; done | xargs`
	reached := func(name, other string) string {
		return strings.TrimSpace(h.ok("exec", name, "--", "sh", "-c", reach, "sh", other))
	}
	expect(t, "what the closed fork reaches", reached("two", "unlisted.test"), "yes no no")
	expect(t, "whether the other name was looked up", n.wasAsked("unlisted"), false)
	expect(t, "what its sibling reaches", reached("three", "other.test"), "yes yes yes")
}

func publishedPage(t *testing.T, info sandbox.Info) string {
	t.Helper()
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(info.Ports[0].HostPort))
	return hostShell(t, `curl -fsSm 10 --noproxy '*' "http://$1/"`, address)
}
