// Package libexec finds the helpers that are installed with nativesandbox.
package libexec

import (
	"fmt"
	"os"
	"path/filepath"
)

// Variable names the folder of the helpers when no option does.
const Variable = "NATIVESANDBOX_LIBEXEC"

// Find returns the absolute path of the file or folder called name. If dir or
// Variable names a folder, only that one is searched. Otherwise it looks beside
// the running program, then beside each nativesandbox on PATH, then on PATH.
func Find(dir, name string) (string, error) {
	if dir == "" {
		dir = os.Getenv(Variable)
	}
	if dir != "" {
		path, err := filepath.Abs(filepath.Join(dir, name))
		if err == nil {
			_, err = os.Stat(path)
		}
		if err != nil {
			return "", fmt.Errorf("%s is missing: %w; point %s at the folder that holds it", name, err, Variable)
		}
		return path, nil
	}
	if self, err := os.Executable(); err == nil {
		if path, ok := near(self, name); ok {
			return path, nil
		}
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if !filepath.IsAbs(dir) {
			continue // the current folder may be anybody's
		}
		if cli, err := filepath.EvalSymlinks(filepath.Join(dir, "nativesandbox")); err == nil {
			if path, ok := near(cli, name); ok {
				return path, nil
			}
		}
		if path := filepath.Join(dir, name); exists(path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not beside this program or on PATH; install all of nativesandbox, with its package, `make install` or "+
		"`go install github.com/nativesandbox/nativesandbox/cmd/...@latest`, or point %s at its folder", name, Variable)
}

func near(program, name string) (string, bool) {
	for _, dir := range []string{".", "../libexec/nativesandbox"} {
		if path := filepath.Join(filepath.Dir(program), dir, name); exists(path) {
			return path, true
		}
	}
	return "", false
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
