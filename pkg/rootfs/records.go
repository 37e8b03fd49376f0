package rootfs

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"github.com/nativesandbox/nativesandbox/internal/host/userns"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
)

const (
	formatVersion = 1
	imageVersion  = 2 // of an imageRecord, which in format 1 has no Diffs
	imageFile     = "image.json"
)

// errNewer marks a file that must be left as it is.
var errNewer = errors.New("was written by a newer nativesandbox; upgrade to use it")

// imageRecord is an image's imageFile.
type imageRecord struct {
	Version  int       `json:"version"`
	Digest   string    `json:"digest"`
	Env      []string  `json:"env"`
	Bytes    int64     `json:"bytes"`
	PulledAt time.Time `json:"pulledAt"`
	Diffs    []string  `json:"diffs,omitempty"` // top first
	// Parts take the place of Diffs in a pushed snapshot of the default root.
	Parts Stacks `json:"parts,omitempty"`
	// Startup is nil if the release that pulled the image did not store it. The next pull adds it.
	Startup *pullproto.Startup `json:"startup,omitempty"`
	// KeepsOwners counts only without root, where an image that was pulled with one id has all its files as root's.
	KeepsOwners bool `json:"keepsOwners,omitempty"`
}

func (r imageRecord) image(ref string) Image {
	image := Image{Ref: ref, Digest: r.Digest, Env: r.Env}
	if r.Startup != nil {
		image.User = r.Startup.User
		image.WorkingDir = r.Startup.WorkingDir
		image.Entrypoint = r.Startup.Entrypoint
		image.Cmd = r.Startup.Cmd
	}
	if !r.KeepsOwners && os.Geteuid() != 0 && userns.HasManyIDs() {
		image.User = "" // it could not use its own files
	}
	return image
}

// nameRecord says which image a reference named when it was last pulled.
type nameRecord struct {
	Version int    `json:"version"`
	Ref     string `json:"ref"`
	Digest  string `json:"digest"`
}

func (s *Store) imageDir(digest string) (string, error) {
	hex, ok := digestHex(digest)
	if !ok {
		return "", errorOf(ErrInvalid, "%q is not an image's digest", digest)
	}
	return s.layerDir(imagePrefix + hex), nil
}

func (s *Store) namePath(ref string) string {
	return filepath.Join(s.dir, "names", fmt.Sprintf("%x.json", sha256.Sum256([]byte(ref))))
}

func (s *Store) readImage(digest string) (record imageRecord, err error) {
	dir, err := s.imageDir(digest)
	if err != nil {
		return record, err
	}
	err = readJSON(filepath.Join(dir, imageFile), &record)
	if err != nil && !errors.Is(err, errNewer) && exists(dir) {
		// The cause is only quoted, as it must not pass for a missing image.
		return record, fmt.Errorf("image %s is damaged (%s); run `nativesandbox images rm %[1]s`, and pull it again",
			digest, err.Error())
	}
	record.Digest = digest
	return record, err
}

// lookUp returns fs.ErrNotExist for a name that a pull would add or repair.
func (s *Store) lookUp(ref string) (Image, error) {
	var name nameRecord
	err := readJSON(s.namePath(ref), &name)
	if errors.Is(err, errNewer) {
		return Image{}, err
	}
	_, wellFormed := digestHex(name.Digest)
	if err != nil || !wellFormed {
		return Image{}, fs.ErrNotExist
	}
	record, err := s.readImage(name.Digest)
	return record.image(ref), err
}

func (s *Store) setName(ref, digest string) error {
	unlock, err := s.lock((*flock.Flock).Lock)
	if err != nil {
		return err
	}
	defer unlock()
	path := s.namePath(ref)
	var old nameRecord
	err = readJSON(path, &old)
	if errors.Is(err, errNewer) || err == nil && old.Digest == digest {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return writeJSON(path, nameRecord{formatVersion, ref, digest})
}

func readJSON(path string, record any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var header struct{ Version int }
	if err := json.Unmarshal(text, &header); err != nil {
		return err
	}
	newest := formatVersion
	if _, isImage := record.(*imageRecord); isImage {
		newest = imageVersion
	}
	if header.Version > newest {
		return fmt.Errorf("%s %w", path, errNewer)
	}
	return json.Unmarshal(text, record)
}

func writeJSON(path string, record any) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, append(text, '\n'), 0o600)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
