package bundle

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// ManifestFile is the name of a folder's manifest.
const ManifestFile = "manifest.json"

// ErrOutsideRoot is for a name or a link that leads out of the source root.
var ErrOutsideRoot = errors.New("outside the source root")

// Root is a source root: a folder beyond which nothing is read. Names are
// slash-separated and relative to it.
type Root struct {
	// OnInput is as in Options.
	OnInput func(path string)

	dir    string // absolute, without links
	handle *os.Root
	mutex  sync.Mutex // for OnInput
	found  sync.Map   // name → Found
}

// Found is what a name leads to.
type Found struct {
	Name  string // without links
	IsDir bool
	Err   error
}

// FindRoot returns the nearest folder at or above dir that has a package.json
// or a manifest and is not the home folder or above it, else dir. The file at
// manifestPath, if one is named, is a manifest whatever it is called.
func FindRoot(dir, manifestPath string) string {
	manifestDir := ""
	if manifestPath != "" {
		manifestDir, _ = realDir(filepath.Dir(manifestPath))
	}
	home, _ := os.UserHomeDir()
	if resolved, err := filepath.EvalSymlinks(home); err == nil {
		home = resolved
	}
	for at := dir; at != filepath.Dir(at) && !beneath(at, home); at = filepath.Dir(at) {
		// Anyone could have put a package.json into a folder such as /tmp.
		info, err := os.Stat(at)
		if err != nil || info.Mode()&fs.ModeSticky != 0 {
			break
		}
		if at == manifestDir {
			return at
		}
		for _, marker := range []string{"package.json", ManifestFile} {
			if _, err := os.Lstat(filepath.Join(at, marker)); err == nil {
				return at
			}
		}
	}
	return dir
}

// OpenRoot opens a folder as a source root.
func OpenRoot(dir string) (root *Root, err error) {
	root = &Root{}
	root.dir, err = realDir(dir)
	if err == nil {
		root.handle, err = os.OpenRoot(root.dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the source root %s: %w", dir, cause(err))
	}
	return root, nil
}

// OpenRootOf opens sourceRoot or, if that is empty, the root that file belongs to.
// It also returns the name of file there.
func OpenRootOf(file, sourceRoot, manifestPath string) (*Root, string, error) {
	dir, err := realDir(filepath.Dir(file))
	if err != nil {
		return nil, "", fmt.Errorf("cannot read %s: %w", file, cause(err))
	}
	if sourceRoot == "" {
		sourceRoot = FindRoot(dir, manifestPath)
	}
	root, err := OpenRoot(sourceRoot)
	if err != nil {
		return nil, "", err
	}
	name, err := root.Name(file)
	if err != nil {
		root.Close()
		return nil, "", err
	}
	return root, name, nil
}

// Name returns the name of a host file that is beneath the root.
func (r *Root) Name(file string) (string, error) {
	dir, err := realDir(filepath.Dir(file))
	if err != nil || !beneath(r.dir, dir) {
		return "", r.outside(file)
	}
	return filepath.Rel(r.dir, filepath.Join(dir, filepath.Base(file)))
}

// Close releases the folder.
func (r *Root) Close() error { return r.handle.Close() }

func realDir(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

func beneath(dir, file string) bool {
	name, err := filepath.Rel(dir, file)
	return err == nil && filepath.IsLocal(name)
}

func cause(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

func (r *Root) outside(name string) error {
	return fmt.Errorf(
		"%s leads %w %s; move it there, or name a wider folder with --source-root",
		name,
		ErrOutsideRoot,
		r.dir,
	)
}

func (r *Root) note(name string) {
	if r.OnInput != nil {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.OnInput(filepath.Join(r.dir, name))
	}
}

// Find follows links. What is missing has an error that is fs.ErrNotExist.
func (r *Root) Find(name string) Found {
	name = path.Clean(name)
	if known, ok := r.found.Load(name); ok {
		return known.(Found)
	}
	found := r.lookUp(name)
	r.found.Store(name, found)
	if found.Name != name && filepath.IsLocal(name) {
		r.note(name)
	}
	return found
}

func (r *Root) lookUp(name string) Found {
	if !filepath.IsLocal(name) {
		return Found{Err: r.outside(name)}
	}
	file, err := filepath.EvalSymlinks(filepath.Join(r.dir, name))
	if err == nil && !beneath(r.dir, file) {
		return Found{Err: r.outside(name)}
	}
	var info fs.FileInfo
	if err == nil {
		info, err = os.Lstat(file)
	}
	if errors.Is(err, syscall.ENOTDIR) {
		err = syscall.ENOENT
	}
	if err != nil {
		return Found{Err: fmt.Errorf("cannot read %s: %w", name, cause(err))}
	}
	resolved, err := filepath.Rel(r.dir, file)
	return Found{resolved, info.IsDir(), err}
}

// File returns the name of a file with its links followed.
func (r *Root) File(name string) (string, error) {
	found := r.Find(name)
	if found.IsDir {
		return "", fmt.Errorf("%s is a folder; name a file in it", filepath.Join(r.dir, name))
	}
	return found.Name, found.Err
}

// Read returns a regular file of at most MaxFileBytes.
func (r *Root) Read(name string) ([]byte, error) {
	resolved, err := r.File(name)
	if err != nil {
		return nil, err
	}
	r.note(resolved)
	// The handle holds if a link appears after the look-up, and a FIFO must not block.
	file, err := r.handle.OpenFile(resolved, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, cause(err))
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if len(data) > MaxFileBytes {
		return nil, TooLarge(name)
	}
	return data, err
}

// List names the files beneath a folder, but for node_modules and what is hidden.
// A link to a folder is followed if it stays beneath the root and makes no loop.
func (r *Root) List(dir string) ([]string, error) {
	var names []string
	visits := 0
	open := map[string]bool{}
	var visit func(name string) error
	visit = func(name string) error {
		visits++
		if visits > MaxFiles {
			return fmt.Errorf("%s holds more than the limit of %d files", dir, MaxFiles)
		}
		found := r.Find(name)
		if found.Err != nil || open[found.Name] {
			return found.Err
		}
		if !found.IsDir {
			names = append(names, name)
			return nil
		}
		open[found.Name] = true
		defer delete(open, found.Name)
		r.note(found.Name)
		children, err := fs.ReadDir(r.handle.FS(), found.Name)
		for _, child := range children {
			if err == nil && !skipped(child.Name()) {
				err = visit(path.Join(name, child.Name()))
			}
		}
		return err
	}
	found := r.Find(dir)
	if found.Err == nil && !found.IsDir {
		return nil, fmt.Errorf("%s is not a folder", dir)
	}
	err := visit(path.Clean(dir))
	return names, err
}

func skipped(name string) bool {
	return name == "node_modules" || strings.HasPrefix(name, ".") && name != ".well-known"
}
