package fleet

import (
	"context"

	"github.com/nativesandbox/nativesandbox/internal/api"
)

// CountByTenant counts the sandboxes that have started, paused ones included.
func (f *Fleet) CountByTenant() map[string]int {
	f.mu.Lock()
	defer f.mu.Unlock()
	counts := map[string]int{}
	for _, m := range f.members {
		counts[m.record.Tenant]++
	}
	return counts
}

// Replay is Create for a node that may start nothing. It fails with otherwise, unless it has seen the key.
func (f *Fleet) Replay(ctx context.Context, who api.Principal, key string, otherwise error) (Record, error) {
	if key == "" {
		return Record{}, otherwise
	}
	return f.once(ctx, who, key, func() (Record, error) { return Record{}, otherwise })
}
