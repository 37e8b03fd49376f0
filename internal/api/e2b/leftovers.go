package e2b

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/stored"
)

// sweepTimeout keeps an operator's long call, whose lock a sweep waits for, from holding up the start.
const sweepTimeout = 30 * time.Second

// clearLeftovers frees what a killed server had half made or half removed. No later call would name those again.
func (s *Server) clearLeftovers(ctx context.Context, dir string) {
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	_, err := s.service.Sweep(ctx, api.Operator())
	for _, folder := range []string{"sandboxes", "templates", "build-logs"} { // only the server writes to these
		err = errors.Join(err, stored.RemoveDrafts(filepath.Join(dir, folder)))
	}
	if err != nil {
		s.options.Log.Warn("cannot clear all that the last server left; run `nativesandbox sweep`", "error", err)
	}
}
