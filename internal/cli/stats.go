package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"
)

const (
	firstStatsInterval = 300 * time.Millisecond
	statsInterval      = time.Second
	clearScreen        = "\x1b[H\x1b[2J"
)

func statsCommand() *cli.Command {
	return &cli.Command{
		Name:        "stats",
		ArgsUsage:   "[NAME...]",
		Usage:       "show memory, CPU, throttling and pids against their limits, and blocked connections",
		Description: "On a terminal the table is live until Ctrl-C. --json prints the kernel's counters once.",
		Flags:       []cli.Flag{flagset.Switch("no-stream", "print one table, even on a terminal"), flagset.JSON()},
		Action:      runStats,
	}
}

func runStats(c *cli.Context) error {
	service, err := openService(c)
	if err != nil {
		return err
	}
	ctx, stop := exit.SignalContext(c)
	defer stop()
	before, err := sampleStats(ctx, service, c.Args().Slice())
	if err != nil {
		return asUsage(err)
	}
	if c.Bool("json") {
		return printer.JSON(before.stats)
	}
	live := term.IsTerminal(1) && !c.Bool("no-stream")
	for interval := firstStatsInterval; ; interval = statsInterval {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
		now, err := sampleStats(context.WithoutCancel(ctx), service, c.Args().Slice())
		if err != nil {
			return err
		}
		var screen bytes.Buffer
		if live {
			screen.WriteString(clearScreen)
		}
		header := []string{"NAME", "STATE", "MEMORY", "CPUS", "THROTTLED", "PIDS", "BLOCKED"}
		_ = printer.Table(&screen, header, statsRows(before, now))
		_, err = screen.WriteTo(os.Stdout)
		if err != nil || !live {
			return err
		}
		before = now
	}
}

type statsSample struct {
	at    time.Time
	stats []sandbox.Stats
}

// sampleStats reads the named sandboxes, or all that have a record.
func sampleStats(ctx context.Context, service *api.Service, names []string) (statsSample, error) {
	at := time.Now()
	stats, err := service.Stats(ctx, operator, names...)
	return statsSample{at: at, stats: stats}, err
}

// statsRows shows CPU use and throttling between two samples.
func statsRows(before, now statsSample) (rows [][]string) {
	earlier := map[string]sandbox.Stats{}
	for _, stats := range before.stats {
		earlier[stats.Name] = stats
	}
	for _, s := range now.stats {
		was, known := earlier[s.Name]
		if !known || was.CPUTimeMs > s.CPUTimeMs || was.Periods > s.Periods { // new, or started again
			was = s
		}
		cpus := float64(s.CPUTimeMs-was.CPUTimeMs) / 1000 / now.at.Sub(before.at).Seconds()
		rows = append(rows, []string{
			s.Name, string(s.State),
			fmt.Sprintf("%s / %s", units.Bytes(s.MemoryBytes).Rounded(), units.Bytes(s.Limits.MemoryBytes).Rounded()),
			fmt.Sprintf("%.2f / %g", cpus, s.Limits.CPUs),
			fmt.Sprintf("%d%%", 100*(s.ThrottledPeriods-was.ThrottledPeriods)/max(1, s.Periods-was.Periods)),
			fmt.Sprintf("%d / %d", s.Pids, s.Limits.Pids),
			fmt.Sprint(s.BlockedConnections),
		})
	}
	return rows
}
