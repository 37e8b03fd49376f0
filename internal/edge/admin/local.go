package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	localVersion = 1
	localFolder  = "running"
	localSuffix  = ".json"
)

// Local tells the commands on a gateway's own host how to reach its admin API.
type Local struct {
	Version int    `json:"version"`
	URL     string `json:"url"`
	// Key is good only while this gateway runs, so the operator's own key need not be on disk.
	Key string `json:"key"`
	// Certificate is the file of the listener's certificate, if it has one.
	Certificate string `json:"certificate,omitempty"`
}

// Announce leaves a note in a gateway's folder until withdraw is called.
// The note is locked for as long as its gateway lives, so that of a killed one is not believed.
func Announce(dir string, local Local) (withdraw func(), err error) {
	folder := filepath.Join(dir, localFolder)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	if _, err := FindLocal(dir); err != nil { // which removes the notes of killed gateways
		return nil, err
	}
	file, err := os.CreateTemp(folder, "")
	if err != nil {
		return nil, err
	}
	// It gets the name that others look for only when it is locked and whole.
	path := file.Name() + localSuffix
	local.Version = localVersion
	err = unix.Flock(int(file.Fd()), unix.LOCK_EX)
	if err == nil {
		err = json.NewEncoder(file).Encode(local)
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return func() {
		os.Remove(path)
		file.Close()
	}, nil
}

// FindLocal returns the gateways that run on this host with a folder.
func FindLocal(dir string) (running []Local, err error) {
	folder := filepath.Join(dir, localFolder)
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), localSuffix) {
			continue
		}
		local, err := readLocal(filepath.Join(folder, entry.Name()))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		running = append(running, local)
	}
	return running, nil
}

// readLocal removes a note whose gateway has ended, and reports it as missing.
func readLocal(path string) (local Local, err error) {
	file, err := os.Open(path)
	if err != nil {
		return local, err
	}
	defer file.Close()
	err = unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB)
	if err == nil {
		os.Remove(path)
		return local, fs.ErrNotExist
	}
	if !errors.Is(err, unix.EWOULDBLOCK) {
		return local, fmt.Errorf("locking %s: %w", path, err)
	}
	if err := json.NewDecoder(file).Decode(&local); err != nil {
		return local, fmt.Errorf("%s cannot be read: %w", path, err)
	}
	return local, nil
}
