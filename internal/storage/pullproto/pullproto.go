// Package pullproto is what an image store and its pull helper say to each
// other, as JSON on the helper's stdin and stdout. Find is answered with the
// image's identity. Unpack follows unless the store has that image already.
// The helper exits when its stdin closes, and draws progress on its stderr.
package pullproto

import "github.com/nativesandbox/nativesandbox/internal/host/userns"

// Command is the hidden command that makes nativesandbox-full the helper.
const Command = "pull-helper"

// Version changes with the messages below.
const Version = 3

// The transports of a Source.
const (
	Registry      = "registry"
	Layout        = "oci"
	DockerArchive = "docker-archive"
)

// Source says where an image is.
type Source struct {
	Transport string `json:"transport"`
	Location  string `json:"location"`      // a registry reference, or an absolute path
	Tag       string `json:"tag,omitempty"` // one of the images at a path

	Guarded *Guarded `json:"guarded,omitempty"`
}

// Find asks for an image's identity.
type Find struct {
	Version int    `json:"version"`
	Source  Source `json:"source"`

	Push *Push `json:"push,omitempty"` // is asked in its place
}

// Unpack asks for the files of the image that was found.
type Unpack struct {
	// Parts, if set, asks only for the parts of a pushed snapshot. It has an empty folder for each, or "" to skip it.
	Parts []string `json:"parts,omitempty"`
	// Dirs has a folder for each layer that is wanted, bottom first. The first Stored are filled,
	// with StoredBytes in all. The others are empty, and neighbours may share one.
	Dirs        []string `json:"dirs"`
	Stored      int      `json:"stored"`
	StoredBytes int64    `json:"storedBytes"`
	Scratch     string   `json:"scratch"` // an empty folder on the same mount
	// Owners are the host's ids for the image's. With none, the caller owns every file.
	Owners     *userns.Map `json:"owners"`
	MaxBytes   int64       `json:"maxBytes"`
	MaxEntries int64       `json:"maxEntries"`
}

// SizeVariable sets Unpack.MaxBytes.
const SizeVariable = "NATIVESANDBOX_MAX_IMAGE_SIZE"

// Reply answers any request.
type Reply struct {
	Error   string   `json:"error,omitempty"`
	Invalid bool     `json:"invalid,omitempty"` // the Source is malformed
	Digest  string   `json:"digest,omitempty"`  // of the image's configuration, which names each layer's content
	Env     []string `json:"env,omitempty"`
	Layers  []string `json:"layers,omitempty"` // the digest of each one's content, bottom first
	Sizes   []int64  `json:"sizes,omitempty"`  // of the image's files, after each layer that was unpacked
	Startup Startup  `json:"startup,omitzero"`

	Snapshot *Snapshot `json:"snapshot,omitempty"` // if the image is one
	Pushed   Pushed    `json:"pushed,omitzero"`
}

// Startup is what an image's configuration says of how to run it.
type Startup struct {
	User       string   `json:"user,omitempty"`
	WorkingDir string   `json:"workingDir,omitempty"`
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
}
