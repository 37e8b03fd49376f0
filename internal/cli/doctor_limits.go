package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// probeResult is what became of a script that tests a limit.
type probeResult struct {
	ending api.Ending
	output string
	stats  sandbox.Stats
}

// probe runs a script in a throwaway sandbox, whose limits Temporary has read back. Each script ends by itself.
func probe(
	ctx context.Context, service *api.Service, spec sandbox.Spec, timeout time.Duration, script string,
) (result probeResult, err error) {
	spec.Network = sandbox.NetworkNone
	throwaway, err := service.Temporary(ctx, operator, spec)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, service.Remove(context.WithoutCancel(ctx), operator, throwaway)) }()

	var output cappedBuffer
	command := sandbox.Command{Args: []string{"sh", "-c", script}, Stdout: &output, Stderr: &output, Timeout: timeout}
	result.ending, err = service.Exec(ctx, operator, throwaway, command)
	if err != nil {
		return result, err
	}
	result.output = strings.TrimSpace(string(output.kept))
	stats, err := service.Stats(ctx, operator, throwaway.Name)
	if err != nil {
		return result, err
	}
	result.stats = stats[0]
	return result, nil
}

func (r probeResult) notEnforced(what string) error {
	const problem = "%s (%s with status %d, saying %.200q); " +
		"do not run untrusted code here, and use a stock Linux kernel"
	return fmt.Errorf(problem, what, r.ending.Reason, r.ending.ExitCode, r.output)
}

func checkIsolation(ctx context.Context, service *api.Service) (string, error) {
	result, err := probe(ctx, service, sandbox.Spec{CapDrop: []string{"ALL"}}, time.Minute, "cat /proc/self/status")
	if err != nil {
		return "", err
	}
	for _, line := range []string{"CapEff:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"} {
		if !strings.Contains(result.output, line) {
			return "", result.notEnforced(fmt.Sprintf("a workload's status lacks %q", line))
		}
	}
	return "a workload has a seccomp filter, and with --cap-drop ALL no capabilities and no new privileges", nil
}

func checkMemory(ctx context.Context, service *api.Service) (string, error) {
	const script = "exec dd if=/dev/zero of=/dev/null bs=64M count=1"
	result, err := probe(ctx, service, sandbox.Spec{Memory: units.MiB(32)}, time.Minute, script)
	if err != nil {
		return "", err
	}
	if result.ending.Reason != sandbox.ReasonOOM {
		return "", result.notEnforced("a process that took 64MiB outlived a limit of 32MiB")
	}
	return "a process that took 64MiB was killed at a limit of 32MiB", nil
}

func checkPids(ctx context.Context, service *api.Service) (string, error) {
	const script = "for i in 1 2 3 4 5 6; do sleep 9 & done"
	result, err := probe(ctx, service, sandbox.Spec{Pids: 4}, 3*time.Second, script)
	if err != nil {
		return "", err
	}
	if !result.ending.PidsLimitHit || result.stats.Pids > 4 {
		return "", result.notEnforced("7 processes were not stopped by a limit of 4")
	}
	return "a fork loop was stopped at a limit of 4", nil
}

func checkCPUs(ctx context.Context, service *api.Service) (string, error) {
	const script = "i=0; while [ $((i+=1)) -lt 3000000 ]; do :; done"
	result, err := probe(ctx, service, sandbox.Spec{CPUs: 0.02}, 500*time.Millisecond, script)
	if err != nil {
		return "", err
	}
	if result.stats.ThrottledPeriods == 0 {
		return "", result.notEnforced("a busy loop was not throttled at 0.02 cpus")
	}
	const detail = "a busy loop at 0.02 cpus was throttled in %d of %d periods"
	return fmt.Sprintf(detail, result.stats.ThrottledPeriods, result.stats.Periods), nil
}
