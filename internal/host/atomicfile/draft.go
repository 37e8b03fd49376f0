package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Draft is Write in two steps, for a caller that decides later whether the content is to count.
type Draft struct {
	file *renameio.PendingFile
	path string
}

// NewDraft puts the content on disk, beside path. End it with Discard, whether or not it was committed.
func NewDraft(path string, content []byte, mode fs.FileMode) (*Draft, error) {
	folder := filepath.Dir(path)
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(folder), renameio.WithStaticPermissions(mode))
	if err != nil {
		return nil, err
	}
	_, err = file.Write(content)
	if err == nil {
		err = file.Sync()
	}
	if err != nil {
		return nil, errors.Join(err, file.Cleanup())
	}
	return &Draft{file: file, path: path}, nil
}

// Commit gives the path the draft's content.
func (d *Draft) Commit() error {
	// The library's own rename would sync the file again, which costs a flush of the disk even with nothing to write.
	if err := os.Rename(d.file.Name(), d.path); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(d.path))
}

// Discard closes the draft, and removes it if it was not committed.
func (d *Draft) Discard() {
	_ = d.file.Cleanup() // one that stays is harmless, as after a kill
}
