package stateroot

import (
	"errors"
	"os"
)

// SyncFolder makes the latest changes to a folder's entries outlast a power cut.
func SyncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
