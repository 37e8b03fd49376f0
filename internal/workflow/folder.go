package workflow

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

// Folder holds workflow x as x/main.ts or x/main.js.
type Folder string

// FileOf returns the entry of the named workflow, or "" if there is none.
func (f Folder) FileOf(name string) string {
	if name == "" || name[0] == '.' || strings.Contains(name, "/") || !utf8.ValidString(name) {
		return ""
	}
	for _, entry := range []string{"main.ts", "main.js"} {
		file := filepath.Join(string(f), name, entry)
		info, err := os.Stat(file)
		if err == nil && info.Mode().IsRegular() {
			return file
		}
	}
	return ""
}

// Names lists the workflows.
func (f Folder) Names() (names []string, err error) {
	entries, err := os.ReadDir(string(f))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return slices.DeleteFunc(names, func(name string) bool { return f.FileOf(name) == "" }), err
}
