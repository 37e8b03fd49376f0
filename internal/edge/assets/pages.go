package assets

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
)

// find returns the file that a path stands for, if any, and the one address at which that file is served.
// A page has many spellings: /a, /a/, /a.html, /a/index and /a/index.html.
func (s *Site) find(wanted string) (*File, string) {
	name := s.nameFor(wanted)
	if name == "" {
		return nil, ""
	}
	address := s.addressOf(name)
	if s.nameFor(address) != name { // another file has that address
		address = name
	}
	return s.files[name], address
}

func (s *Site) nameFor(wanted string) string {
	if s.files[wanted] != nil {
		return wanted
	}
	if s.settings.HTML == manifest.HTMLNone {
		return ""
	}
	stem := strings.TrimSuffix(wanted, ".html")
	folder, namesIndex := strings.CutSuffix(stem, "/index")
	stem, namesFolder := strings.CutSuffix(folder, "/")
	candidates := []string{stem + ".html", stem + "/index.html"}
	if namesIndex || namesFolder {
		slices.Reverse(candidates)
	}
	for _, name := range candidates {
		if s.files[name] != nil {
			return name
		}
	}
	return ""
}

func (s *Site) addressOf(name string) string {
	stem, isPage := strings.CutSuffix(name, ".html")
	if !isPage || s.settings.HTML == manifest.HTMLNone {
		return name
	}
	stem, isIndex := strings.CutSuffix(stem, "/index")
	if s.settings.HTML == manifest.HTMLForceSlash || isIndex && s.settings.HTML == manifest.HTMLAutoSlash {
		return stem + "/"
	}
	return cmp.Or(stem, "/")
}
