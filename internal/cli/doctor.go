package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/urfave/cli/v2"
)

// doctorCheck proves one thing about the host. Its error gives the fix.
type doctorCheck struct {
	Name string
	Run  func(context.Context, *api.Service) (detail string, err error)
	// Vital means that the checks after it are skipped if it fails.
	Vital bool
}

// doctorWarning is a problem that leaves the host ready for most uses.
type doctorWarning struct{ error }

type doctorReport struct {
	OK     bool            `json:"ok"`
	Checks []doctorFinding `json:"checks"`
}

func doctorChecks() []doctorCheck {
	return []doctorCheck{
		{Name: "kernel", Run: checkKernel, Vital: true},
		{Name: "user namespaces", Run: checkUserNamespaces, Vital: true},
		{Name: "cgroups", Run: checkCgroups, Vital: true},
		{Name: "isolation", Run: checkIsolation, Vital: true},
		{Name: "memory", Run: checkMemory},
		{Name: "pids", Run: checkPids},
		{Name: "cpus", Run: checkCPUs},
		{Name: "users", Run: checkUsers},
		{Name: "network", Run: checkNetwork},
		{Name: "javascript", Run: checkJavaScript},
	}
}

type doctorFinding struct {
	Name   string `json:"name"`
	Status string `json:"status"` // ok, warning, failed or skipped
	Detail string `json:"detail"`
}

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:   "doctor",
		Usage:  "prove each limit in a real sandbox, and give the fix for what is missing",
		Flags:  []cli.Flag{flagset.JSON()},
		Action: runDoctor,
	}
}

func runDoctor(c *cli.Context) error {
	if err := flagset.RefuseArguments(c); err != nil {
		return err
	}
	service, err := openService(c)
	if err != nil {
		return err
	}
	ctx, stop := exit.SignalContext(c)
	defer stop()
	report := doctorReport{OK: true}
	blocker := ""
	for _, check := range doctorChecks() {
		finding := doctorFinding{check.Name, "skipped", "fix " + blocker + " first"}
		if blocker == "" {
			finding = examine(ctx, service, check)
		}
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		if finding.Status == "failed" {
			report.OK = false
			if check.Vital {
				blocker = check.Name
			}
		}
		report.Checks = append(report.Checks, finding)
		if !c.Bool("json") {
			printFinding(finding)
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

func printFinding(finding doctorFinding) {
	label := fmt.Sprintf("%-8s %-16s ", finding.Status, finding.Name)
	for line := range strings.SplitSeq(finding.Detail, "\n") {
		fmt.Println(label + printer.Escape(line))
		label = "  "
	}
}

func examine(ctx context.Context, service *api.Service, check doctorCheck) doctorFinding {
	detail, err := check.Run(ctx, service)
	if err == nil {
		return doctorFinding{check.Name, "ok", detail}
	}
	if _, mild := errors.AsType[doctorWarning](err); mild {
		return doctorFinding{check.Name, "warning", err.Error()}
	}
	return doctorFinding{check.Name, "failed", err.Error()}
}
