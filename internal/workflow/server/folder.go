package server

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

// fileOf returns the entry of the named workflow, or "" if there is none.
func (s *Server) fileOf(name string) string {
	if name == "" || name[0] == '.' || strings.Contains(name, "/") || !utf8.ValidString(name) {
		return ""
	}
	for _, entry := range []string{"main.ts", "main.js"} {
		file := filepath.Join(s.Dir, name, entry)
		info, err := os.Stat(file)
		if err == nil && info.Mode().IsRegular() {
			return file
		}
	}
	return ""
}

// Workflows lists the workflows in Dir.
func (s *Server) Workflows() (names []string, err error) {
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return slices.DeleteFunc(names, func(name string) bool { return s.fileOf(name) == "" }), err
}
