package pullproto

import (
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/host/userns"
	"github.com/nativesandbox/nativesandbox/internal/storage/layers"
)

// SnapshotVersion is that of Snapshot and of the layers that it describes, which registries keep.
const SnapshotVersion = 1

// Snapshot is what the image of a pushed snapshot says of itself.
type Snapshot struct {
	Version   int               `json:"version"`
	Sandbox   string            `json:"sandbox"`
	CreatedAt time.Time         `json:"createdAt"`
	Labels    map[string]string `json:"labels,omitempty"`
	// Image and ImageDigest are those that its sandbox had. The first layer has that image's files, if it has any.
	Image       string `json:"image"`
	ImageDigest string `json:"imageDigest"`
	// Parts names each of the other layers, bottom first.
	Parts []string `json:"parts"`
}

// IsOfDefaultRoot says that it holds only the changes to a host's files.
func (s Snapshot) IsOfDefaultRoot() bool { return s.ImageDigest == "host" }

// ImageLayers is how many layers come before the parts.
func (s Snapshot) ImageLayers() int {
	if strings.HasPrefix(s.ImageDigest, "sha256:") {
		return 1
	}
	return 0
}

// FolderOf returns where in a root a part is, or "" if there is no such part.
func FolderOf(part string) string {
	switch part {
	case "root":
		return "."
	case "usr", "workspace":
		return part
	}
	name, isInUsr := strings.CutPrefix(part, "usr-")
	if !isInUsr || strings.Trim(name, ".") == "" || strings.ContainsAny(name, "/\x00") {
		return ""
	}
	return "usr/" + name
}

// Push is a first request, and the only one. It is answered with Reply.Pushed.
type Push struct {
	Ref      string   `json:"ref"`
	Snapshot Snapshot `json:"snapshot"`
	Env      []string `json:"env"` // the image's own
	Startup  Startup  `json:"startup"`
	// Layers are those of the image that is made, bottom first.
	Layers     []layers.Stack `json:"layers"`
	Owners     userns.Map     `json:"owners"` // as the helper numbers them
	MaxBytes   int64          `json:"maxBytes"`
	MaxEntries int64          `json:"maxEntries"`
}

// Pushed says what a registry has been given.
type Pushed struct {
	Ref    string `json:"ref"`    // with the digest in place of a tag
	Digest string `json:"digest"` // of the manifest
	Bytes  int64  `json:"bytes"`  // of the packed layers
}
