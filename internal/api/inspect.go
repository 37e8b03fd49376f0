package api

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// Reveal picks the variables whose values a description holds. Of the others it has only
// the names, because values are often secrets, and a listing ends up in logs and bug reports.
type Reveal func(name string) bool

// NoValues reveals no variable's value.
func NoValues(string) bool { return false }

// AllValues reveals every variable's value.
func AllValues(string) bool { return true }

func redact(info sandbox.Info, reveal Reveal) sandbox.Info {
	shown := make([]string, len(info.Env))
	for i, variable := range info.Env {
		name, _, _ := strings.Cut(variable, "=")
		shown[i] = name
		if reveal(name) {
			shown[i] = variable
		}
	}
	info.Env = shown
	return info
}

// Inspect describes a sandbox.
func (s *Service) Inspect(ctx context.Context, who Principal, target Target, reveal Reveal) (sandbox.Info, error) {
	var info sandbox.Info
	err := s.own(ctx, who, target, func(sb *sandbox.Sandbox) error {
		info = redact(sb.Info(), reveal)
		return nil
	})
	return info, err
}

// List describes every sandbox that the principal sees.
func (s *Service) List(ctx context.Context, who Principal, reveal Reveal) ([]sandbox.Info, error) {
	if err := who.mayOwn(); err != nil {
		return nil, err
	}
	infos, err := s.manager.List(ctx)
	infos = slices.DeleteFunc(infos, func(info sandbox.Info) bool { return !who.sees(info.Labels) })
	for i, info := range infos {
		infos[i] = redact(info, reveal)
	}
	return infos, err
}

// Stats reads the counters of the named sandboxes. With no names, it reads all that have a record.
func (s *Service) Stats(ctx context.Context, who Principal, names ...string) ([]sandbox.Stats, error) {
	wantsAll := len(names) == 0
	if wantsAll {
		infos, err := s.List(ctx, who, NoValues)
		if err != nil {
			return nil, err
		}
		for _, info := range infos {
			if info.State != sandbox.StateDamaged {
				names = append(names, info.Name)
			}
		}
	}
	all := []sandbox.Stats{}
	for _, name := range names {
		var stats sandbox.Stats
		err := s.own(ctx, who, Named(name), func(sb *sandbox.Sandbox) (err error) {
			stats, err = sb.Stats(ctx)
			return err
		})
		if wantsAll && errors.Is(err, sandbox.ErrNotFound) {
			continue // it was removed after the listing
		}
		if err != nil {
			return nil, err
		}
		all = append(all, stats)
	}
	return all, nil
}
