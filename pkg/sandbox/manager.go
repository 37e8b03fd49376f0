package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/nativesandbox/nativesandbox/internal/host/stateroot"
	"github.com/nativesandbox/nativesandbox/pkg/netns"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
)

// Options configure a Manager. The zero value is what the CLI uses.
type Options struct {
	// Root holds all state. The default is $NATIVESANDBOX_ROOT, else
	// /var/lib/nativesandbox for root and ~/.local/share/nativesandbox for others.
	Root string
	// Libexec holds nativesandbox-launcher and nativesandbox-agent. The default is
	// $NATIVESANDBOX_LIBEXEC, else beside this program or the nativesandbox on PATH.
	Libexec string
	// Subnet is the bridge's, in CIDR form. The default is $NATIVESANDBOX_SUBNET, else a free one.
	Subnet string
	// Progress is told of each layer that is pulled, with bars if it is a terminal. By default nothing is.
	Progress io.Writer
}

// Manager makes and finds the sandboxes of one state folder. It needs no Close.
type Manager struct {
	root     string
	libexec  string
	progress io.Writer
	bridge   *netns.Bridge

	owned sync.Map // build id to the *ownership of each temporary sandbox made here
}

// Open prepares the state folder. It starts nothing.
func Open(options Options) (*Manager, error) {
	root, err := stateroot.Open(options.Root)
	if err != nil {
		return nil, err
	}
	m := &Manager{root: root, libexec: options.Libexec, progress: options.Progress}
	if m.bridge, err = netns.NewBridge(root, options.Subnet); err != nil {
		return nil, errorOf(ErrInvalid, "%w", err)
	}
	if info, err := os.Stat(m.runtimeDir()); err != nil || info.Mode().Perm() != 0o755 {
		if err := errors.Join(os.MkdirAll(m.runtimeDir(), 0o755), os.Chmod(m.runtimeDir(), 0o755)); err != nil {
			return nil, classify(err)
		}
	}
	return m, nil
}

// Root returns the state folder's absolute path.
func (m *Manager) Root() string { return m.root }

// runtimeDir is what every sandbox sees, read-only, at runtimePath.
func (m *Manager) runtimeDir() string { return filepath.Join(m.root, "runtime") }

const runtimePath = "/.nativesandbox"

// Get returns the current build of a sandbox, in whatever state it is.
func (m *Manager) Get(_ context.Context, name string) (*Sandbox, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	rec, err := m.entry(name).read()
	if err != nil {
		return nil, err
	}
	return m.handle(rec), nil
}

// List describes every sandbox, by name. One whose record cannot be read is StateDamaged.
func (m *Manager) List(ctx context.Context) ([]Info, error) {
	names, err := m.names()
	infos := []Info{}
	for _, name := range names {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		switch rec, err := m.entry(name).read(); {
		case err == nil:
			infos = append(infos, m.handle(rec).Info())
		case !errors.Is(err, ErrNotFound):
			infos = append(infos, Info{Name: name, State: StateDamaged, Problem: err.Error(), Env: []string{}, Mounts: []Mount{}, CapAdd: []string{}})
		}
	}
	return infos, err
}

func (m *Manager) names() ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(m.root, "sandboxes"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && checkName(entry.Name()) == nil {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

func (m *Manager) rootHash() uint32 {
	hash := fnv.New32a()
	hash.Write([]byte(m.root))
	return hash.Sum32()
}

// store returns the image store.
func (m *Manager) store() (*rootfs.Store, error) {
	owner, err := m.owner()
	store := rootfs.NewStore(filepath.Join(m.root, "images"), owner)
	store.Libexec, store.Progress = m.libexec, m.progress
	return store, err
}

// The ids of sandboxes come from above what useradd, subuid ranges and systemd hand out.
const (
	firstHostID  = 0x7000_0000
	hostIDStride = 0x2_0000
	hostIDRanges = 2000
)

// owner returns the host's ids behind the sandboxes' root. They are
// recorded, so that files keep their owner if the state folder moves.
func (m *Manager) owner() (rootfs.Owner, error) {
	if os.Geteuid() != 0 {
		return rootfs.Owner{UID: os.Geteuid(), GID: os.Getegid()}, nil
	}
	var ids struct {
		Version int `json:"version"`
		rootfs.Owner
	}
	path := filepath.Join(m.root, "ids.json")
	encoded, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		first := firstHostID + int(m.rootHash()%hostIDRanges)*hostIDStride
		ids.Version, ids.UID, ids.GID = 1, first, first
		root, err := os.Open(m.root)
		if err == nil {
			err = flock(context.Background(), root) // callers that race share the draft, and write the same
		}
		if err != nil {
			return rootfs.Owner{}, err
		}
		defer root.Close()
		return ids.Owner, classify(writeJSON(path+".draft", path, ids, true))
	}
	if err == nil {
		err = json.Unmarshal(encoded, &ids)
	}
	switch {
	case ids.Version > 1:
		return rootfs.Owner{}, errorOf(ErrVersion, "%s is from a newer nativesandbox; upgrade this one", path)
	case err != nil || ids.UID <= 0 || ids.GID <= 0:
		return rootfs.Owner{}, errorOf(ErrDamaged, "%s is damaged; restore it, or delete it if the state folder has never moved", path)
	}
	return ids.Owner, nil
}
