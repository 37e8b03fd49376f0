//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheDefaultRootHasSettingsAsPackagesShippedThem(t *testing.T) {
	t.Parallel()
	require(t, os.Geteuid() == 0, "root")
	h := newHost(t)
	// This is a host of its own, in a mount namespace.
	const script = `mount -t tmpfs -o mode=755 tmpfs /etc; mount -t tmpfs -o mode=755 tmpfs /var/lib/dpkg
		umask 022; cd /etc; mkdir tool tool/on; mkdir -m 700 closed
		for file in tool/shipped tool/edited tool/upgraded tool/private closed/shipped; do
			echo shipped >$file; echo " /etc/$file $(md5sum <$file | cut -c-32)" >>/var/lib/dpkg/status
		done
		cp tool/upgraded tool/upgraded.dpkg-dist; chmod 640 tool/private
		echo secret | tee -a tool/edited tool/upgraded >tool/added
		ln -s ../shipped tool/on/shipped; ln -s ../added tool/on/added
		"$0" run --root "$1" --network none sh -c 'cd /etc; grep -R . tool closed 2>/dev/null | sort'`
	got := hostShell(t, `unshare --mount sh -ec "$1" "$2" "$3"`, script, filepath.Join(binDir, "nativesandbox"), h.root)
	expect(t, "what was copied", got, "tool/on/shipped:shipped\ntool/shipped:shipped\ntool/upgraded:shipped")
}

func TestTheHostsProgramsWorkInTheDefaultRoot(t *testing.T) {
	t.Parallel()
	requirePrograms(t, "/usr/bin/ping", "/usr/bin/update-alternatives")
	h := newHost(t)
	h.create("box", "--network", "none")
	const query = "update-alternatives --query awk"
	expect(t, query, h.sh("box", query), hostShell(t, query))
	h.sh("box", "ping -c 1 127.0.0.1") // the host's may have a file capability that no sandbox has
}
