package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/urfave/cli/v2"
)

// doctorCheck proves one thing about the host. Its error gives the fix.
type doctorCheck struct {
	Name string
	Run  func(context.Context, *sandbox.Manager) (detail string, err error)
	// Vital means that the checks after it are skipped if it fails.
	Vital bool
}

// doctorWarning is a problem that leaves the host ready for most uses.
type doctorWarning struct{ error }

type doctorFinding struct {
	Name   string `json:"name"`
	Status string `json:"status"` // ok, warning, failed or skipped
	Detail string `json:"detail"`
}

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name: "doctor", Usage: "prove each limit in a real sandbox, and give the fix for what is missing",
		Flags: []cli.Flag{flagset.JSON()}, Action: runDoctor,
	}
}

func runDoctor(c *cli.Context) error {
	if err := flagset.RefuseArguments(c); err != nil {
		return err
	}
	m, err := flagset.OpenManager(c)
	if err != nil {
		return err
	}
	ctx, stop := exit.SignalContext(c)
	defer stop()
	report := struct {
		OK     bool            `json:"ok"`
		Checks []doctorFinding `json:"checks"`
	}{OK: true}
	blocker := ""
	for _, check := range doctorChecks() {
		finding := doctorFinding{check.Name, "skipped", "fix " + blocker + " first"}
		if blocker == "" {
			finding = examine(ctx, m, check)
		}
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		if finding.Status == "failed" {
			if report.OK = false; check.Vital {
				blocker = check.Name
			}
		}
		if report.Checks = append(report.Checks, finding); !c.Bool("json") {
			label := fmt.Sprintf("%-8s %-16s ", finding.Status, finding.Name)
			for line := range strings.SplitSeq(finding.Detail, "\n") {
				fmt.Println(label + printer.Escape(line))
				label = "  "
			}
		}
	}
	if c.Bool("json") {
		err = printer.JSON(report)
	}
	if err == nil && !report.OK {
		err = errors.New("this host is not ready; each failed check gives its fix")
	}
	return err
}

func examine(ctx context.Context, m *sandbox.Manager, check doctorCheck) doctorFinding {
	detail, err := check.Run(ctx, m)
	if err == nil {
		return doctorFinding{check.Name, "ok", detail}
	}
	if _, mild := errors.AsType[doctorWarning](err); mild {
		return doctorFinding{check.Name, "warning", err.Error()}
	}
	return doctorFinding{check.Name, "failed", err.Error()}
}
