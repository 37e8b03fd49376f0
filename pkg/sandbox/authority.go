package sandbox

import (
	"bytes"
	"context"
	"io"
	"path"
	"regexp"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
)

// This file has a sandbox's system trust the authority that stands in for the hosts of its secrets.
// Variables say so too, but sudo and su drop those, and apt reads none.

const (
	maxBundleBytes = 4 << 20
	// authorityHeading stands above the authority in a bundle, so that a fork's can take the place of its parent's.
	authorityHeading = "\n# nativesandbox\n"

	// From these, a distribution's tools make its bundle anew.
	debianAnchor = "/usr/local/share/ca-certificates/nativesandbox.crt"
	redHatAnchor = "/etc/pki/ca-trust/source/anchors/nativesandbox.crt"
)

// installAuthority reports no failure. A root that is read-only or full still has the variables,
// and a client that lacks the authority only refuses to connect.
func (s *Sandbox) installAuthority(ctx context.Context) {
	set := s.build.Record.Settings
	if len(set.Secrets) == 0 || set.ReadOnly || slices.ContainsFunc(set.Mounts, mayHoldHostsTrust) {
		return
	}
	certificate := []byte(set.Trust.Certificate)
	anchor := debianAnchor
	if _, err := s.Stat(ctx, path.Dir(redHatAnchor)); err == nil {
		anchor = redHatAnchor
	}
	asRoot := s.AsUser("0")
	if present, _ := s.readBundle(ctx, anchor); !bytes.Equal(present, certificate) {
		_ = asRoot.WriteFile(ctx, anchor, certificate)
	}
	for _, name := range build.SystemRoots {
		if bundle, ok := s.readBundle(ctx, name); ok && !bytes.Contains(bundle, certificate) {
			_ = asRoot.WriteFile(ctx, name, withAuthority(bundle, certificate))
		}
	}
}

// mayHoldHostsTrust finds a mount through which the host itself could come to trust the authority.
func mayHoldHostsTrust(mount records.Mount) bool {
	return !mount.ReadOnly && (confined.Within("/etc", mount.Target) || confined.Within("/usr", mount.Target))
}

func (s *Sandbox) readBundle(ctx context.Context, name string) (bundle []byte, ok bool) {
	file, err := s.OpenFile(ctx, name)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	bundle, err = io.ReadAll(io.LimitReader(file, maxBundleBytes))
	return bundle, err == nil && len(bundle) < maxBundleBytes
}

func withAuthority(bundle, certificate []byte) []byte {
	earlier := regexp.MustCompile(authorityHeading + "-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----\n")
	return slices.Concat(earlier.ReplaceAll(bundle, nil), []byte(authorityHeading), certificate)
}
