// Command image writes the OCI layout of `make image`: a Debian root, and over it the installed programs.
//
//	image ROOT.tar STAGE OUT
package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// prefix is outside /usr, which sandboxes see.
const prefix = "opt/nativesandbox"

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: image ROOT.tar STAGE OUT")
	}
	if err := run(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func run(root, stage, out string) error {
	about, err := exec.Command(filepath.Join(stage, "bin/nativesandbox"), "--version").Output()
	if err != nil {
		return fmt.Errorf("ask for the version: %w", err)
	}
	image, err := assemble(root, stage, strings.Fields(string(about))[1])
	if err != nil {
		return err
	}
	if err := os.RemoveAll(out); err != nil {
		return err
	}
	folder, err := layout.Write(out, empty.Index)
	if err != nil {
		return err
	}
	tag := layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": "latest"})
	err = folder.AppendImage(image, tag, layout.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	if err != nil {
		return err
	}
	_, err = fmt.Printf("%s is an OCI layout of:\n%s", out, about)
	return err
}

func assemble(root, stage, version string) (v1.Image, error) {
	programs, err := pack(stage)
	if err != nil {
		return nil, err
	}
	openPrograms := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(programs)), nil }
	options := []tarball.LayerOption{tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching}
	lower, lowerErr := tarball.LayerFromFile(root, options...)
	upper, upperErr := tarball.LayerFromOpener(openPrograms, options...)
	if err := errors.Join(lowerErr, upperErr); err != nil {
		return nil, err
	}
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: runtime.GOARCH,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			// Agents outlive the launchers that start them, so the first process must reap them.
			Entrypoint: []string{"/usr/bin/tini", "--", "nativesandbox"},
			Cmd:        []string{"api", "--listen", "0.0.0.0:3000"},
			Env:        []string{"PATH=/" + prefix + "/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"},
			Labels: map[string]string{
				"org.opencontainers.image.title":   "nativesandbox",
				"org.opencontainers.image.version": version,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, lower, upper)
}

// pack gives every file to root, and the same time, so that the same programs make the same layer.
func pack(stage string) ([]byte, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	err := fs.WalkDir(os.DirFS(stage), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		header, content, err := describe(filepath.Join(stage, name), entry)
		if err != nil {
			return err
		}
		header.Name = path.Join(prefix, name)
		if err := writer.WriteHeader(header); err != nil {
			return err
		}
		_, err = writer.Write(content)
		return err
	})
	err = errors.Join(err, writer.Close())
	return archive.Bytes(), err
}

func describe(file string, entry fs.DirEntry) (header *tar.Header, content []byte, err error) {
	info, err := entry.Info()
	if err != nil {
		return nil, nil, err
	}
	header = &tar.Header{Typeflag: tar.TypeReg, Mode: 0o644, ModTime: time.Unix(0, 0)}
	if info.Mode()&0o100 != 0 {
		header.Mode = 0o755
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = os.Readlink(file)
	default:
		content, err = os.ReadFile(file)
		header.Size = int64(len(content))
	}
	return header, content, err
}
