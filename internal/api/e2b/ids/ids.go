// Package ids makes the ids of sandboxes, templates and builds. Each begins with the id of the node,
// which is the state folder that holds it, so that a router can tell where to send a call.
package ids

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/stored"
)

const (
	nodeLength = 8
	length     = 24
	alphabet   = "abcdefghijklmnopqrstuvwxyz234567"
)

// Node is the id of a state folder.
type Node string

// OpenNode reads the id that is kept in a folder, or makes one. The caller holds the folder's lock.
func OpenNode(dir string) (Node, error) {
	path := filepath.Join(dir, "node.json")
	node, err := stored.Read[Node](path)
	if errors.Is(err, fs.ErrNotExist) {
		node = Node(random(nodeLength))
		err = stored.Write(path, node)
	}
	if err == nil && !isMadeOf(string(node), nodeLength) {
		err = fmt.Errorf("%s holds no node's id; restore it from a backup", path)
	}
	return node, err
}

// NewID fits in a DNS label beside a port, and is a sandbox's name too.
func (n Node) NewID() string { return string(n) + random(length-nodeLength) }

// NodeOf returns the node that made an id, or nothing for other text.
func NodeOf(id string) Node {
	if !isMadeOf(id, length) {
		return ""
	}
	return Node(id[:nodeLength])
}

func random(letters int) string { return strings.ToLower(rand.Text()[:letters]) }

func isMadeOf(text string, letters int) bool {
	return len(text) == letters && strings.Trim(text, alphabet) == ""
}
