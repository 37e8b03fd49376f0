package deploy

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// stamp changes whenever a file does. It is zero for one that is missing.
type stamp struct {
	inode   uint64
	size    int64
	changed syscall.Timespec
}

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	stat := info.Sys().(*syscall.Stat_t)
	return stamp{stat.Ino, stat.Size, stat.Ctim}
}

// inputs are the files that a function was read from. They are polled, which
// also works where inotify does not, as on shared and network file systems.
type inputs struct {
	mu     sync.Mutex
	stamps map[string]stamp
}

func (in *inputs) add(path string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if _, known := in.stamps[path]; !known {
		in.stamps[path] = stampOf(path)
	}
}

// addFolders is for a failed read, which the file that someone adds next may mend.
func (in *inputs) addFolders() {
	for path := range maps.Clone(in.stamps) {
		in.add(filepath.Dir(path))
	}
}

func (in *inputs) changed() bool {
	for path, before := range in.stamps {
		if stampOf(path) != before {
			return true
		}
	}
	return false
}

// Watch is Add, and then deploys the function again whenever one of its files changes,
// until ctx ends. A failure is logged, and leaves the last good version serving.
func (reg *Registry) Watch(ctx context.Context, source Source, interval time.Duration) {
	var name string
	deploy := func() *inputs {
		files := &inputs{stamps: map[string]stamp{}}
		files.add(source.Path)
		deployed, err := reg.add(source, name, files.add)
		if err != nil {
			files.addFolders()
			reg.options.Log.Error("cannot deploy; waiting for a change", "path", source.Path, "error", err)
		} else {
			name = deployed
		}
		return files
	}
	files := deploy()
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(interval):
			}
			if files.changed() {
				files = deploy()
			}
		}
	}()
}
