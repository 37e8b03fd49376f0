package sandbox

import (
	"context"
	"maps"

	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
)

// mergeLabels returns a new map, or nil if no label is left.
func mergeLabels(existing, set map[string]string, unset ...string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, existing)
	maps.Copy(merged, set)
	for _, key := range unset {
		delete(merged, key)
	}
	if len(merged) == 0 {
		return nil
	}
	return merged
}

func (c Changes) checkLabels() error {
	for _, key := range c.UnsetLabels {
		if err := records.CheckLabelKey(key); err != nil {
			return err
		}
		if _, isSet := c.Labels[key]; isSet {
			return errorOf(ErrInvalid, "label %q is both set and unset; choose one", key)
		}
	}
	return records.CheckLabels(c.Labels)
}

// addLabels is for a sandbox that Create reuses, since a label is no reason to rebuild.
func (s *Sandbox) addLabels(ctx context.Context, held records.Lock, labels map[string]string) error {
	wanted := s.build.Record.Settings
	wanted.Labels = mergeLabels(wanted.Labels, labels)
	if maps.Equal(wanted.Labels, s.build.Record.Settings.Labels) {
		return nil
	}
	after := s.build.WithSettings(wanted)
	if err := build.CheckUpdate(s.build, after); err != nil {
		return err
	}
	return build.RunUpdate(ctx, held, s.build, after)
}
