package workerpool

import (
	"context"
	"runtime"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"golang.org/x/time/rate"
)

// A program's calls are the host's work, which no cgroup limits. Started all
// at once, a thousand would keep every other program's requests waiting.
const (
	callsPerCoreSecond = 1000
	callBurst          = 16
)

// paced makes the calls to services wait their turn, at one rate between them.
func paced(services map[string]jshost.Service) map[string]jshost.Service {
	turns := rate.NewLimiter(rate.Limit(callsPerCoreSecond*runtime.GOMAXPROCS(0)), callBurst)
	wrapped := make(map[string]jshost.Service, len(services))
	for name, service := range services {
		wrapped[name] = func(ctx context.Context, call *jshost.Call) error {
			if err := turns.Wait(ctx); err != nil {
				return err
			}
			return service(ctx, call)
		}
	}
	return wrapped
}
