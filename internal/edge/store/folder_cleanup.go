package store

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// All here does what it can and reports nothing, because a file that stays costs only its space.

// A leftover this old has no gateway at work on it.
const leftoverLifetime = 24 * time.Hour

// draftName matches what a write that was killed leaves: a hidden name that ends in a long random number.
var draftName = regexp.MustCompile(`^\.(draft-.*|.+[0-9]{10})$`)

// dropUnusedBundles removes the bundles that a function's stored record does not name. Hold the name's lock.
func (f *Folder) dropUnusedBundles(name string) {
	stored := f.read(name)
	if stored.Err != nil {
		return
	}
	needed := stored.Record.digests()
	folder := f.path("bundles", name)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if !slices.Contains(needed, strings.TrimSuffix(entry.Name(), bundleSuffix)) {
			os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
	if len(needed) == 0 {
		os.Remove(folder)
	}
}

// removeLeftovers removes the drafts that killed gateways left, and the bundles of functions that have no record.
func (f *Folder) removeLeftovers() {
	for _, folder := range []string{".", "functions", "revoked", "ticks"} {
		for _, name := range oldEntries(f.path(folder), draftName.MatchString) {
			os.Remove(f.path(folder, name))
		}
	}
	hasNoRecord := func(name string) bool {
		_, err := os.Lstat(f.recordPath(name))
		return os.IsNotExist(err)
	}
	for _, name := range oldEntries(f.path("bundles"), hasNoRecord) {
		_ = f.locked(name, func() error {
			f.dropUnusedBundles(name)
			return nil
		})
	}
}

func oldEntries(folder string, matches func(name string) bool) (names []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if !matches(entry.Name()) {
			continue
		}
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > leftoverLifetime {
			names = append(names, entry.Name())
		}
	}
	return names
}
