// Package libexec finds the helpers that are installed with nativesandbox.
package libexec

import (
	"fmt"
	"os"
	"path/filepath"
)

// Variable names the folder of the helpers when no option does.
const Variable = "NATIVESANDBOX_LIBEXEC"

// Full is the helper that has every command, and so the servers and the registry client.
const Full = "nativesandbox-full"

// command is the program that users run. The name of each helper starts with it.
const command = "nativesandbox"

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
		if cli, err := filepath.EvalSymlinks(filepath.Join(dir, command)); err == nil {
			if path, ok := near(cli, name); ok {
				return path, nil
			}
		}
		if path := filepath.Join(dir, name); exists(path) {
			return path, nil
		}
	}
	const problem = "%s is not beside this program or on PATH; install all of nativesandbox, with its package, " +
		"`make install` or `go install github.com/nativesandbox/nativesandbox/cmd/...@latest`, " +
		"or point %s at its folder"
	return "", fmt.Errorf(problem, name, Variable)
}

func near(program, name string) (string, bool) {
	for _, dir := range foldersNear(program) {
		if path := filepath.Join(dir, name); exists(path) {
			return path, true
		}
	}
	return "", false
}

// foldersNear returns where the helpers of a program are in a build and in an installation.
func foldersNear(program string) []string {
	dir := filepath.Dir(program)
	return []string{dir, filepath.Join(dir, "../libexec/nativesandbox")}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
