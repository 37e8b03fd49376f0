package rootfs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// hostLayerVersion changes with what buildHostLayer writes.
const hostLayerVersion = 4

// publicEtc matches what is copied from the host's /etc even if no package shipped it so: the files that programs
// in /usr cannot work without, and none that holds a setting for a proxy, a registry or an account.
const publicEtc = `alternatives ld.so.cache ld.so.conf ld.so.conf.d ld-musl-*.path
	ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates/extracted crypto-policies/back-ends
	pki/ca-trust/extracted pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf
	os-release debian_version protocols services mime.types locale.alias fonts xml sgml texmf papersize
	python3*/sitecustomize.py java-*/security java-*/jvm-*.cfg java-*/logging.properties maven/m2.conf`

// installDirs matches the folders of /usr that installers write to. Where /usr
// cannot be id-mapped, empty copies laid over them make them the sandbox's own.
const installDirs = `* local/* local/lib*/* local/lib*/python*/*-packages local/share/* local/share/man/*
	lib/node_modules lib*/python*/*-packages`

// usrLinks lead into /usr on a host with a merged /usr.
const usrLinks = "bin sbin lib lib32 lib64 libx32"

// hostLayer names the layer for the host as it is now, and lists what is copied into it.
func (s *Store) hostLayer() (layer string, sources []string) {
	sources = expand("/etc", publicEtc)
	sources = append(sources, "/var/lib/dpkg/alternatives")
	signs := slices.Concat(sources, strings.Fields(upgradeSigns))
	return s.layerDir(Host + "-" + fingerprint(signs)), sources
}

// claimHostLayer builds the layer first if the host has changed.
func (s *Store) claimHostLayer(build string) (string, error) {
	layer, sources := s.hostLayer()
	err := s.claim(layer, build)
	// A sweep may take a new layer before it is claimed.
	for try := 0; try < 3 && errors.Is(err, fs.ErrNotExist); try++ {
		fill := func(dir, _ string) error { return buildHostLayer(dir, s.owner, sources) }
		if err := s.addLayer(context.Background(), layer, fill); err != nil {
			return "", fmt.Errorf("build the default root: %w", err)
		}
		err = s.claim(layer, build)
	}
	return layer, err
}

// upgradeSigns change whenever a package manager or `make install` changes the host's /usr.
const upgradeSigns = `/usr /usr/bin /usr/sbin /usr/lib /usr/share /usr/local/bin /usr/local/lib /etc/ld.so.cache
	/var/lib/dpkg/status /var/lib/rpm/rpmdb.sqlite /var/lib/pacman/local /lib/apk/db/installed`

// HostChangedSince says whether software was installed, upgraded or removed on the host after a time.
// A default root that was mounted before that shows a mix of the old and the new files.
func HostChangedSince(mounted time.Time) bool {
	for path := range strings.FieldsSeq(upgradeSigns) {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) == nil && time.Unix(stat.Ctim.Unix()).After(mounted) {
			return true
		}
	}
	return false
}

// expand lists the paths beneath dir that match the patterns, reading dir only once.
func expand(dir, patterns string) (paths []string) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil // a host without it has nothing to copy
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	for pattern := range strings.FieldsSeq(patterns) {
		first, rest, _ := strings.Cut(pattern, "/")
		literal, _, _ := strings.Cut(first, "*")
		for _, name := range names {
			if !strings.HasPrefix(name, literal) { // far cheaper than Match, and this runs at each start
				continue
			}
			ok, _ := filepath.Match(first, name)
			if ok && rest == "" {
				paths = append(paths, filepath.Join(dir, name))
			} else if ok {
				matches, _ := filepath.Glob(filepath.Join(dir, name, rest))
				paths = append(paths, matches...)
			}
		}
	}
	slices.Sort(paths)
	return paths
}

// fingerprint changes when a path does, or when a folder gains or loses an
// entry, as it does when a package manager replaces a file in it.
func fingerprint(paths []string) string {
	hash := sha256.New()
	// The layer is never synced to disk, so one from before a power cut may not be whole.
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	fmt.Fprintln(hash, hostLayerVersion, string(boot))
	for _, path := range paths {
		var stat unix.Stat_t
		_ = unix.Stat(path, &stat) // a missing path counts as zeros
		fmt.Fprintln(hash, path, stat.Size, stat.Mtim, stat.Ctim)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

func buildHostLayer(dir string, owner Owner, sources []string) error {
	info, err := os.Lstat("/bin")
	if err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return errorOf(ErrUnsupported, "this host's /bin is not a link into /usr; install the usrmerge package, "+
			"or pass --image")
	}
	root := &tree{root: filepath.Join(dir, "root"), owner: owner}
	for name := range strings.FieldsSeq("usr home opt mnt srv run var/cache var/lib var/log var/mail var/spool") {
		root.dir(name, 0o755)
	}
	root.dir("root", 0o700)
	root.dir("var/tmp", 0o777|fs.ModeSticky)
	root.dir("run/lock", 0o777|fs.ModeSticky)
	root.symlink("var/run", "../run")
	root.symlink("var/lock", "../run/lock")
	for name := range strings.FieldsSeq(usrLinks) {
		if target, err := os.Readlink("/" + name); err == nil {
			root.symlink(name, target)
		}
	}
	copyShippedSettings(root)
	writeAccounts(root)
	root.symlink("etc/mtab", "../proc/self/mounts")
	root.symlink("etc/localtime", "/usr/share/zoneinfo/UTC")
	for _, source := range sources {
		if isReachable(source) {
			copyPublic(root, source)
		}
	}
	copySettingsLinks(root)
	usr := &tree{root: filepath.Join(dir, sharedUsrLayer), owner: owner}
	usr.dir(".", 0o755)
	for _, path := range expand("/usr", installDirs) {
		// A folder here would hide a link of the same name.
		if isRealPath(path) && isPublicDir(path) && isReachable(path) {
			usr.dir(strings.TrimPrefix(path, "/usr/"), 0o755)
		}
	}
	ownedUsr := &tree{root: filepath.Join(dir, ownedUsrLayer), owner: owner}
	ownedUsr.dir(".", 0o755)
	copyPrivilegedPrograms(ownedUsr, usr)
	return errors.Join(root.err, usr.err, ownedUsr.err)
}

// isReachable says whether every user of the host may pass through the folders that lead to path.
func isReachable(path string) bool {
	named := filepath.Dir(path)
	resolved, err := filepath.EvalSymlinks(named)
	if err != nil {
		return false
	}
	for _, dir := range []string{named, resolved} {
		for ; dir != "/"; dir = filepath.Dir(dir) {
			info, err := os.Stat(dir)
			if err != nil || info.Mode()&0o001 == 0 {
				return false
			}
		}
	}
	return true
}

func isPublicDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && info.Mode()&0o005 == 0o005
}

// copyPublic copies links, and what every user of the host can read, less any private key left among the certificates.
func copyPublic(to *tree, path string) {
	info, err := os.Lstat(path)
	switch {
	case err != nil: // it went away, which changes the fingerprint
	case info.Mode()&fs.ModeSymlink != 0:
		if target, err := os.Readlink(path); err == nil {
			to.symlink(path, target)
		}
	case isPublicDir(path):
		to.dir(path, 0o755)
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			copyPublic(to, filepath.Join(path, entry.Name()))
		}
	case info.Mode().IsRegular() && info.Mode()&0o004 != 0:
		content, err := os.ReadFile(path)
		if err == nil && !bytes.Contains(content, []byte("PRIVATE KEY-----")) {
			to.file(path, content)
		}
	}
}
