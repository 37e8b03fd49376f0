// Package stateroot finds, creates and checks the folder that holds all state.
package stateroot

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Variable names the root when no flag or option does.
const Variable = "NATIVESANDBOX_ROOT"

// Default returns the root to use when the caller names none.
func Default() (string, error) {
	if dir := os.Getenv(Variable); dir != "" {
		return dir, nil
	}
	if os.Geteuid() == 0 {
		return "/var/lib/nativesandbox", nil
	}
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "nativesandbox"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("no state folder: %w; pass --root or set %s", err, Variable)
	}
	return filepath.Join(home, ".local", "share", "nativesandbox"), nil
}

// Open creates dir, or Default() if dir is empty, closes it to other users and
// returns its absolute path with symlinks resolved. A folder that another user
// owns or can write is refused, since what is in it may have been planted.
func Open(dir string) (path string, err error) {
	if dir == "" {
		dir, err = Default()
		if err != nil {
			return "", err
		}
	}
	path, err = resolve(dir)
	if err != nil {
		return "", fmt.Errorf("state folder: %w; choose another with --root or %s", err, Variable)
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Geteuid() {
		return "", fmt.Errorf("state folder %s belongs to uid %d, not to you; choose another with --root or %s",
			path, owner, Variable)
	}
	switch mode := info.Mode().Perm(); {
	case mode&0o022 != 0:
		return "", fmt.Errorf("state folder %s can be written by other users; "+
			"check what is in it and run `chmod 700` on it, or choose another with --root", path)
	case mode&0o077 != 0:
		if err := os.Chmod(path, 0o700); err != nil {
			return "", fmt.Errorf("close the state folder to other users: %w", err)
		}
	}
	return path, checkAncestors(path)
}

func resolve(dir string) (string, error) {
	path, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// checkAncestors refuses a root that any user could rename and replace.
func checkAncestors(path string) error {
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		if err != nil {
			return err
		}
		if info.Mode()&0o002 != 0 && info.Mode()&os.ModeSticky == 0 {
			return fmt.Errorf("state folder %s can be replaced by other users, who can write %s; "+
				"run `chmod o-w` on that, or choose another with --root", path, dir)
		}
	}
	return nil
}
