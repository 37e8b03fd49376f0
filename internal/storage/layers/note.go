package layers

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
)

const (
	noteVersion = 1
	// maxListedBytes bounds a name and a redirect, which is an attribute and so can be no longer.
	maxListedBytes = 64 << 10
)

// Note says how a part was last saved. It only spares work, so one that cannot be read is as good as none.
//
// Its file has this as a line of JSON, then the listing of the part as it was, then a SHA-256 of the two.
type Note struct {
	Version  int     `json:"version"`
	Stack    []Layer `json:"stack"`
	OwnBytes int64   `json:"ownBytes"` // that were laid on the part's base
}

// listed comes before the name, the redirect and the children of each node.
type listed struct {
	Identity                           identity
	NameBytes, RedirectBytes, Children uint32
}

var errBadNote = errors.New("the note is damaged, or of another release")

// ReadNote reads a note without its listing.
func ReadNote(path string) (Note, error) {
	file, err := os.Open(path)
	if err != nil {
		return Note{}, err
	}
	defer file.Close()
	return readHeader(bufio.NewReader(file))
}

func readHeader(from *bufio.Reader) (note Note, err error) {
	line, err := from.ReadBytes('\n')
	if err != nil || json.Unmarshal(line, &note) != nil || note.Version != noteVersion {
		return note, errBadNote
	}
	return note, nil
}

func readWholeNote(path string) (Note, *node, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return Note{}, nil, err
	}
	end := len(content) - sha256.Size
	if end < 0 || sha256.Sum256(content[:end]) != [sha256.Size]byte(content[end:]) {
		return Note{}, nil, errBadNote
	}
	from := bufio.NewReader(bytes.NewReader(content[:end]))
	note, err := readHeader(from)
	if err != nil {
		return note, nil, err
	}
	root, err := readListing(from)
	return note, root, err
}

func readListing(from io.Reader) (*node, error) {
	var entry listed
	if err := binary.Read(from, binary.LittleEndian, &entry); err != nil {
		return nil, err
	}
	if max(entry.NameBytes, entry.RedirectBytes) > maxListedBytes {
		return nil, errBadNote
	}
	text := make([]byte, entry.NameBytes+entry.RedirectBytes)
	if _, err := io.ReadFull(from, text); err != nil {
		return nil, err
	}
	n := &node{identity: entry.Identity, name: string(text[:entry.NameBytes]), redirect: string(text[entry.NameBytes:])}
	for range entry.Children {
		child, err := readListing(from)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	return n, nil
}

func (note Note) write(path string, root *node) error {
	note.Version = noteVersion
	var content bytes.Buffer
	if err := json.NewEncoder(&content).Encode(note); err != nil {
		return err
	}
	writeListing(&content, root)
	sum := sha256.Sum256(content.Bytes())
	content.Write(sum[:])
	return os.WriteFile(path, content.Bytes(), 0o600)
}

func writeListing(to *bytes.Buffer, n *node) {
	entry := listed{n.identity, uint32(len(n.name)), uint32(len(n.redirect)), uint32(len(n.children))}
	_ = binary.Write(to, binary.LittleEndian, entry) // a buffer takes all
	to.WriteString(n.name)
	to.WriteString(n.redirect)
	for _, child := range n.children {
		writeListing(to, child)
	}
}
