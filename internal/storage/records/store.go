package records

import (
	"errors"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
)

// Store is the records of one state root.
type Store struct{ Root string }

func (s Store) folder() string { return filepath.Join(s.Root, "sandboxes") }

// Entry returns the folder of a name, which need not exist. The name must have passed CheckName.
func (s Store) Entry(name string) Entry {
	return Entry{Name: name, Dir: filepath.Join(s.folder(), name)}
}

// Names lists the names that have a folder, in order.
func (s Store) Names() ([]string, error) {
	entries, err := os.ReadDir(s.folder())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && CheckName(entry.Name()) == nil {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Readable returns the records that can be read.
func (s Store) Readable() ([]*Record, error) {
	names, err := s.Names()
	var readable []*Record
	for _, name := range names {
		if rec, err := s.Entry(name).Read(); err == nil {
			readable = append(readable, rec)
		}
	}
	return readable, err
}

// Hash tells this root from the host's others.
func (s Store) Hash() uint32 {
	hash := fnv.New32a()
	hash.Write([]byte(s.Root))
	return hash.Sum32()
}
