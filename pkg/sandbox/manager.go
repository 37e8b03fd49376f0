package sandbox

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/host/stateroot"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/netns"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/warm"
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
	// Pool is how many sandboxes may be kept started ahead of their callers, up to MaxPool. By default none is.
	// Create and Temporary take one if it matches. See Manager.Warm, and call Manager.Close when done.
	Pool int
}

// Manager makes and finds the sandboxes of one state folder. It needs Close only if it has a pool.
type Manager struct {
	host     *build.Host
	pool     *warm.Pool[*build.Spare] // nil if there is none
	poolSize int
}

// Open prepares the state folder. It starts nothing.
func Open(options Options) (*Manager, error) {
	if options.Pool < 0 || options.Pool > MaxPool {
		return nil, errorOf(ErrInvalid, "a pool of %d sandboxes is out of range; use 0 to %d", options.Pool, MaxPool)
	}
	root, err := stateroot.Open(options.Root)
	if err != nil {
		return nil, err
	}
	bridge, err := netns.NewBridge(root, options.Subnet)
	if err != nil {
		return nil, errorOf(ErrInvalid, "%w", err)
	}
	host := &build.Host{
		Records:  records.Store{Root: root},
		Bridge:   bridge,
		Libexec:  options.Libexec,
		Progress: options.Progress,
	}
	if err := makePublicFolder(host.RuntimeDir()); err != nil {
		return nil, build.Classify(err)
	}
	m := &Manager{host: host}
	if options.Pool > 0 {
		m.openPool(options.Pool)
	}
	return m, nil
}

// makePublicFolder makes a folder that a workload, which is another user, can read whatever the umask.
func makePublicFolder(path string) error {
	const mode = 0o755
	info, err := os.Stat(path)
	if err == nil && info.Mode().Perm() == mode {
		return nil
	}
	return errors.Join(os.MkdirAll(path, mode), os.Chmod(path, mode))
}

// Root returns the state folder's absolute path.
func (m *Manager) Root() string { return m.host.Records.Root }

// Get returns the current build of a sandbox, in whatever state it is.
func (m *Manager) Get(_ context.Context, name string) (*Sandbox, error) {
	if err := records.CheckName(name); err != nil {
		return nil, err
	}
	rec, err := m.host.Records.Entry(name).Read()
	if err != nil {
		return nil, err
	}
	return m.handle(rec), nil
}

// List describes every sandbox, by name. One whose record cannot be read is StateDamaged.
func (m *Manager) List(ctx context.Context) ([]Info, error) {
	names, err := m.host.Records.Names()
	infos := []Info{}
	for _, name := range names {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		rec, err := m.host.Records.Entry(name).Read()
		switch {
		case err == nil:
			infos = append(infos, m.handle(rec).Info())
		case !errors.Is(err, ErrNotFound):
			infos = append(infos, Info{
				Name: name, State: StateDamaged, Problem: err.Error(),
				Env: []string{}, Mounts: []Mount{}, CapAdd: []string{}, CapDrop: []string{},
			})
		}
	}
	return infos, err
}
