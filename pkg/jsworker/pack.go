//go:build v8

package jsworker

import (
	"crypto/sha256"
	"debug/elf"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/engine"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/v8"
)

// pack makes a runtime folder of one that holds the prelude's units.
func pack(dir string) error {
	if err := copySelf(dir); err != nil {
		return err
	}
	if err := engine.WriteSnapshot(dir); err != nil {
		return fmt.Errorf("making the snapshot: %w", err)
	}
	// A code cache suits only isolates of one snapshot, and a process that made a snapshot cannot use it.
	args := jsproto.WorkerArgs(dir, "cache", dir)
	if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("trying the packed worker: %w\n%s", err, output)
	}
	digest, err := digestOf(os.DirFS(dir))
	if err != nil {
		return err
	}
	info, err := json.Marshal(jsproto.RuntimeInfo{Digest: digest, V8: v8.Version()})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, jsproto.RuntimeInfoFile), info, 0o644)
}

// copySelf copies this program with the loader and the libraries that it is running on.
func copySelf(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dir, jsproto.LibraryFolder), 0o755); err != nil {
		return err
	}
	names := map[string]string{self: jsproto.WorkerFile}
	for line := range strings.Lines(string(maps)) {
		_, rest, isFile := strings.Cut(strings.TrimSpace(line), " /")
		file := "/" + rest
		if isFile && names[file] == "" {
			names[file] = libraryName(file)
		}
	}
	for file, name := range names {
		if name != "" {
			if err := jshost.LinkOrCopy(file, filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// libraryName is where a mapped file belongs in a runtime folder, if it is a library.
func libraryName(file string) string {
	library, err := elf.Open(file)
	if err != nil {
		return ""
	}
	defer library.Close()
	sonames, _ := library.DynString(elf.DT_SONAME)
	switch {
	case len(sonames) == 0:
		return ""
	case strings.HasPrefix(sonames[0], "ld-linux"):
		return jsproto.LoaderFile
	}
	return filepath.Join(jsproto.LibraryFolder, sonames[0])
}

func digestOf(files fs.FS) (string, error) {
	hash := sha256.New()
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		size, err := io.Copy(hash, file)
		fmt.Fprintln(hash, name, size)
		return err
	})
	return fmt.Sprintf("%x", hash.Sum(nil)[:12]), err
}
