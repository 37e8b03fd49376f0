package rootfs

import (
	"crypto/md5"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
)

// This file gives the default root the settings that the host's packages came with. That every user can read a
// file does not show that it holds no secret. That it still has the checksum of its package does.

// checksumLists name each file of settings with the MD5 that it was shipped with.
var checksumLists = map[string]*regexp.Regexp{
	"/var/lib/dpkg/status":  regexp.MustCompile(`^ (?<path>/etc/.+) (?<sum>[0-9a-f]{32})\b`),
	"/var/lib/ucf/hashfile": regexp.MustCompile(`^(?<sum>[0-9a-f]{32}) +(?<path>/etc/.+)`),
}

// pamDir is left out, because its files include others that were made for the host's accounts.
const pamDir = "/etc/pam.d"

// copyShippedSettings must come before any link is copied, so that it writes through none.
func copyShippedSettings(root *tree) {
	for list, entry := range checksumLists {
		text, _ := os.ReadFile(list) // a host of another family has none
		for line := range strings.Lines(string(text)) {
			if !strings.Contains(line, " /etc/") {
				continue
			}
			if match := entry.FindStringSubmatch(line); match != nil {
				copyIfShipped(root, match[entry.SubexpIndex("path")], match[entry.SubexpIndex("sum")])
			}
		}
	}
}

// copyIfShipped also looks at the package's own version, which an upgrade leaves beside an edited file.
func copyIfShipped(root *tree, path, sum string) {
	if !isRealPath(filepath.Dir(path)) || path != filepath.Clean(path) || confined.Within(pamDir, path) {
		return
	}
	for _, source := range []string{path, path + ".dpkg-dist", path + ".ucf-dist"} {
		content, mode, ok := readPublic(source)
		if ok && fmt.Sprintf("%x", md5.Sum(content)) == sum {
			root.fileWithMode(path, content, mode.Perm()&0o755)
			return
		}
	}
}

// readPublic reads a plain file, if every user of the host can.
func readPublic(path string) (content []byte, mode fs.FileMode, ok bool) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o004 == 0 || !isReachable(path) {
		return nil, 0, false
	}
	content, err = os.ReadFile(path)
	return content, info.Mode(), err == nil
}

func isRealPath(path string) bool {
	real, _ := filepath.EvalSymlinks(path)
	return real == path
}

// copySettingsLinks copies the links of /etc that lead to what the sandbox has. Packages turn settings on by them.
func copySettingsLinks(root *tree) {
	_ = filepath.WalkDir("/etc", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (path == pamDir || !isPublicDir(path)):
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink && !exists(filepath.Join(root.root, path)):
			real, err := filepath.EvalSymlinks(path)
			isCopied := confined.Within("/etc", real) && exists(filepath.Join(root.root, real))
			if err == nil && (isCopied || confined.Within("/usr", real)) {
				copyPublic(root, path)
			}
		}
		return nil
	})
}
