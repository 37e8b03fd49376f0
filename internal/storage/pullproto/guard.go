package pullproto

import "net/netip"

// Guard holds the terms of a pull for someone who is not trusted.
type Guard struct {
	// Username and Password are all the credentials that the pull has.
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	// AllowHosts lists all that it may reach, unless it is nil. Of private addresses, it reaches only AllowPrivate.
	AllowHosts   []string       `json:"allowHosts"`
	AllowPrivate []netip.Prefix `json:"allowPrivate,omitempty"`
	// MaxBytes lowers the limit on the image's size.
	MaxBytes int64 `json:"maxBytes,omitempty"`
	// Proven lists the digests of images that the same party has pulled before. Of any other, every layer is
	// fetched though the store has it, since to know an image's configuration is not to have the right to its files.
	Proven []string `json:"proven,omitempty"`
}

// Guarded is a Guard as the helper gets it.
type Guarded struct {
	Guard
	Scratch string `json:"scratch"` // a folder for files with no name
}
