// Package eszip reads and writes Deno's ESZIP 2 archives, and the container that Thunder puts around them.
package eszip

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// MaxEntries bounds the modules, redirects and packages of an archive.
const MaxEntries = 50_000

const (
	maxRedirects      = 64
	maxSpecifierBytes = 8192
)

// Type says what a module holds.
type Type uint8

// The types of module, by their byte in the archive.
const (
	JavaScript Type = iota
	JSON
	JSONC
	Opaque
	Wasm
)

// The kinds of entry.
const (
	kindModule = iota
	kindRedirect
	kindNPMRoot
)

// The keys of the options, and the checksums.
const (
	optionChecksum   = 0
	optionDigestSize = 1

	checksumNone   = 0
	checksumSHA256 = 1
	checksumXXH3   = 2
)

// Entry is a module or, if Redirect is set, another name for one.
type Entry struct {
	Specifier         string
	Redirect          string
	Type              Type
	Source, SourceMap []byte
}

// Archive is an ESZIP. What Parse returns shares its bytes with the input.
type Archive struct {
	Entries []Entry // in the file's order
	// NPMRoots maps each requirement, such as "pkg@^1", to the id of its package.
	NPMRoots map[string]string

	index map[string]int
}

// Add puts an entry last, or in the place of one with the same specifier.
func (a *Archive) Add(entry Entry) {
	if at, ok := a.index[entry.Specifier]; ok {
		a.Entries[at] = entry
		return
	}
	if a.index == nil {
		a.index = map[string]int{}
	}
	a.index[entry.Specifier] = len(a.Entries)
	a.Entries = append(a.Entries, entry)
}

// Module follows redirects to a module. A loop counts as not found.
func (a *Archive) Module(specifier string) (Entry, bool) {
	for range maxRedirects {
		at, ok := a.index[specifier]
		if !ok {
			break
		}
		specifier = a.Entries[at].Redirect
		if specifier == "" {
			return a.Entries[at], true
		}
	}
	return Entry{}, false
}

// Encode writes the entries as ESZIP 2.3 with SHA-256 checksums. They must come to less than 4 GiB.
func (a *Archive) Encode() []byte {
	var header, sources, maps []byte
	store := func(part *[]byte, item []byte) {
		offset := 0
		if len(item) > 0 {
			offset = len(*part)
			*part = appendChecked(*part, item)
		}
		header = appendU32(appendU32(header, offset), len(item))
	}
	for _, entry := range a.Entries {
		header = appendText(header, entry.Specifier)
		if entry.Redirect != "" {
			header = appendText(append(header, kindRedirect), entry.Redirect)
			continue
		}
		header = append(header, kindModule)
		store(&sources, entry.Source)
		store(&maps, entry.SourceMap)
		header = append(header, byte(entry.Type))
	}
	out := []byte("ESZIP2.3")
	for _, section := range [][]byte{{optionChecksum, checksumSHA256, optionDigestSize, sha256.Size}, header, nil} {
		out = appendChecked(appendU32(out, len(section)), section)
	}
	return slices.Concat(appendU32(out, len(sources)), sources, appendU32(nil, len(maps)), maps)
}

func appendU32(out []byte, number int) []byte {
	return binary.BigEndian.AppendUint32(out, uint32(number))
}

func appendText(out []byte, text string) []byte { return append(appendU32(out, len(text)), text...) }

func appendChecked(out, item []byte) []byte {
	digest := sha256.Sum256(item)
	return append(append(out, item...), digest[:]...)
}
