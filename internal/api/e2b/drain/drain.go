// Package drain marks a node that takes no new sandboxes. The mark is a file, so a command can set it while
// the server runs.
package drain

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/fleet"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/stored"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
)

func markPath(dir string) string     { return stored.Path(dir, "draining") }
func registryPath(dir string) string { return stored.Path(dir, "registry") }

// Reset is for a server's start. It takes sandboxes, and notes whether its templates can leave.
func Reset(dir, registry string) error {
	return cmp.Or(End(dir), stored.Write(registryPath(dir), registry))
}

// Begin marks the service's folder.
func Begin(dir string) error {
	if _, err := os.Stat(registryPath(dir)); errors.Is(err, fs.ErrNotExist) {
		return errors.New("no server has run in " + filepath.Dir(dir) + "; pass its --root")
	}
	return stored.Write(markPath(dir), templates.Now())
}

// End removes the mark.
func End(dir string) error { return stored.Remove(markPath(dir)) }

// IsOn says whether the mark is there.
func IsOn(dir string) bool {
	_, err := os.Stat(markPath(dir))
	return err == nil
}

// Left is what a node still has.
type Left struct {
	Running   int `json:"running"`
	Paused    int `json:"paused"`
	Templates int `json:"templates"` // and snapshots
	// Drained means that waiting would change nothing: paused sandboxes stay, as do templates with no registry.
	Drained bool `json:"drained"`
}

// Count reads the records in the service's folder.
func Count(dir string) (left Left, err error) {
	for {
		left, err = count(dir)
		if !errors.Is(err, fs.ErrNotExist) { // else the server removed one between the listing and the reading
			break
		}
	}
	registry, registryErr := stored.Read[string](registryPath(dir))
	left.Drained = left.Running == 0 && (left.Templates == 0 || registry == "")
	return left, cmp.Or(err, registryErr)
}

func count(dir string) (left Left, err error) {
	sandboxes, sandboxesErr := stored.ReadAll[fleet.Record](filepath.Join(dir, "sandboxes"))
	for _, record := range sandboxes {
		if record.Suspended {
			left.Paused++
		} else {
			left.Running++
		}
	}
	all, templatesErr := stored.ReadAll[struct{}](filepath.Join(dir, "templates"))
	left.Templates = len(all)
	return left, cmp.Or(sandboxesErr, templatesErr)
}
