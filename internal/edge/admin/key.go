package admin

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

// StoredKey returns the admin key that is kept in a gateway's folder, and its file. It makes one if there is none.
func StoredKey(dir string) (key, path string, err error) {
	path = filepath.Join(dir, "admin.key")
	if isMissing(path) {
		if err := makeKey(path); err != nil {
			return "", "", fmt.Errorf("making the admin key: %w", err)
		}
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return "", "", err
	}
	key = strings.TrimSpace(string(bundle.DecodeText(text)))
	if key == "" {
		return "", "", fmt.Errorf("%s is empty; remove it to have a new admin key made", path)
	}
	return key, path, os.Chmod(path, 0o600)
}

// makeKey locks the key's folder, so that gateways which start together agree on one key.
func makeKey(path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if !isMissing(path) {
		return nil
	}
	return atomicfile.Write(path, []byte(rand.Text()+rand.Text()+"\n"), 0o600)
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
