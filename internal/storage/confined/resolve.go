package confined

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrPlanted means that a host path passes through a link that a sandbox could have made.
var ErrPlanted = errors.New("a sandbox could have made that link")

const maxLinks = 40

// Resolve returns a host path made absolute and free of links. Its end need
// not exist. A link in a folder that untrusted reports must stay within that folder.
func Resolve(path string, untrusted func(link string) (dir string, err error)) (string, error) {
	if !filepath.IsAbs(path) {
		// The kernel's own answer, which has no links, unlike $PWD.
		dir, err := unix.Getwd()
		if err != nil {
			return "", err
		}
		path = dir + "/" + path
	}
	resolved := "/"
	rest := strings.Split(path, "/")
	bounds := map[string]string{} // by link
	for links := 0; len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if errors.Is(err, unix.EINVAL) || errors.Is(err, fs.ErrNotExist) {
			resolved = next
			continue
		} else if err != nil {
			return "", err
		}
		links++
		if links > maxLinks {
			return "", &fs.PathError{Op: "resolve", Path: path, Err: unix.ELOOP}
		}
		bounds[next], err = untrusted(next)
		if err != nil {
			return "", err
		}
		rest = append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			resolved = "/"
		}
	}
	for link, dir := range bounds {
		if dir != "" && !Within(dir, resolved) {
			return "", fmt.Errorf("%s leads out of %s, and %w; if you mean %s, name that",
				link, dir, ErrPlanted, resolved)
		}
	}
	return resolved, nil
}

// Within says whether path is dir or beneath it. Both are clean and absolute.
func Within(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
