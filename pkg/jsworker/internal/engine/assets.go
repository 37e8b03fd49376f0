//go:build v8

package engine

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/v8"
)

const (
	snapshotFile = "snapshot.bin"
	unitFolder   = "prelude"
)

// profiles is in the order of the snapshot's contexts.
var profiles = []string{string(jsproto.ProfileFunction), string(jsproto.ProfileWorkflow)}

// assets are the parts of a runtime folder that isolates are made from.
type assets struct {
	files    fs.FS
	snapshot []byte
}

func openAssets(dir string) (*assets, error) {
	file, err := os.Open(filepath.Join(dir, snapshotFile))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	snapshot, err := syscall.Mmap(
		int(file.Fd()),
		0,
		int(info.Size()),
		syscall.PROT_READ,
		syscall.MAP_PRIVATE|syscall.MAP_POPULATE,
	)
	return &assets{os.DirFS(dir), snapshot}, err
}

func (a *assets) unit(name, extension string) ([]byte, error) {
	return fs.ReadFile(a.files, path.Join(unitFolder, name+extension))
}

func init() {
	registerRealm("unit.source", func(r *realm, c *op.Call) (any, error) {
		source, err := r.assets.unit(c.String(0), ".js")
		return op.Text(source), err
	})
	registerRealm("unit.cache", func(r *realm, c *op.Call) (any, error) {
		if cache, err := r.assets.unit(c.String(0), ".cache"); err == nil {
			return cache, nil
		}
		return nil, nil
	})
	registerRealm("unit.begin", func(r *realm, _ *op.Call) (any, error) {
		r.loadingUnits++
		return nil, nil
	})
	registerRealm("unit.end", func(r *realm, _ *op.Call) (any, error) {
		r.loadingUnits--
		return nil, nil
	})
}

func abortBuild(_ bool, message string) {
	fmt.Fprintln(os.Stderr, "V8 gave up:", message)
	os.Exit(jsproto.ExitCrashed)
}

// WriteSnapshot adds the snapshot to a folder that holds the prelude's units.
func WriteSnapshot(dir string) error {
	v8.Init(abortBuild)
	builder := &realm{assets: &assets{files: os.DirFS(dir)}}
	boot, err := builder.assets.unit("core/boot", ".js")
	if err != nil {
		return err
	}
	snapshot, err := v8.Snapshot(string(boot), profiles, builder.handleOp)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, snapshotFile), snapshot, 0o644)
}

// WriteCodeCaches compiles each unit ahead of its first use, and checks that each profile can be restored.
func WriteCodeCaches(dir string) error {
	v8.Init(abortBuild)
	assets, err := openAssets(dir)
	if err != nil {
		return err
	}
	var compiler *realm
	for _, profile := range profiles {
		compiler, err = newRealm(assets, jsproto.Profile(profile), 0)
		if err != nil {
			return err
		}
	}
	return fs.WalkDir(assets.files, unitFolder, func(file string, _ fs.DirEntry, err error) error {
		name, isUnit := strings.CutSuffix(strings.TrimPrefix(file, unitFolder+"/"), ".js")
		if err != nil || !isUnit {
			return err
		}
		source, err := assets.unit(name, ".js")
		if err != nil {
			return err
		}
		cache, err := compiler.v8.CodeCache(name, source)
		if err != nil {
			return fmt.Errorf("compiling %s: %w", name, err)
		}
		return os.WriteFile(filepath.Join(dir, unitFolder, name+".cache"), cache, 0o644)
	})
}
