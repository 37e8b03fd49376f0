// Package cgroup puts memory, CPU and process limits on a group of processes
// and proves that the kernel took them, on cgroup v2, v1 and hybrid hosts:
//
//	group, err := cgroup.Locate(ctx, "job-1")
//	if err != nil { ... }
//	defer group.Destroy(ctx)
//	err = group.Create(ctx, cgroup.Limits{Memory: units.MiB(256), CPUs: 0.5, Pids: 64}, supervisor)
//
// A Group has two children. The limits are on Work. Agent has none, and is for
// a supervisor that has to outlive a workload which runs into them.
package cgroup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// The children of a Group.
const (
	Agent = "agent"
	Work  = "work"
)

// Unified is the key of Group.Dirs on a cgroup v2 host.
const Unified = "unified"

// ErrUnsupported is wrapped by the errors that mean that this host, as it is
// set up, cannot enforce a limit. They name the cause and the remedy.
var ErrUnsupported = errors.New("limits cannot be enforced")

const periodMicroseconds = 100_000

// Limits bound all the processes in Work together.
type Limits struct {
	Memory units.Size // a whole number of pages, with no swap
	CPUs   float64    // at least 0.01
	Pids   int        // processes and threads
}

func (l Limits) quota() int64 { return int64(math.Round(l.CPUs * periodMicroseconds)) }

// CPUTime returns the CPU limit as the kernel has it: so many microseconds in each period.
func (l Limits) CPUTime() (quota, period int64) { return l.quota(), periodMicroseconds }

// CPUMax spells the CPU limit as the file cpu.max of cgroup v2 does.
func (l Limits) CPUMax() string { return fmt.Sprint(l.quota(), " ", periodMicroseconds) }

func (l Limits) check() error {
	if l.Memory.Bytes() <= 0 || !(l.CPUs >= 0.01) || l.Pids <= 0 {
		return fmt.Errorf("limits %+v: each must be above zero", l)
	}
	return nil
}

// Group is where a cgroup is. Store it as JSON before Create, so that another
// process can Destroy whatever a killed one made.
type Group struct {
	// Dirs has the group's folder for each v1 controller, or else for Unified.
	Dirs map[string]string `json:"dirs"`
	// Scope is the systemd unit that delegates the folder, if one does.
	Scope string `json:"scope,omitempty"`
}

// IsUnified reports whether the group is on cgroup v2.
func (g Group) IsUnified() bool { return g.Dirs[Unified] != "" }

// Path joins elements to the group's folder in the hierarchy of a controller.
func (g Group) Path(controller string, elements ...string) string {
	if g.IsUnified() {
		controller = Unified
	}
	return filepath.Join(g.Dirs[controller], filepath.Join(elements...))
}

// Folders returns the group's folder in each hierarchy once, however many controllers share it.
func (g Group) Folders() []string { return slices.Compact(slices.Sorted(maps.Values(g.Dirs))) }

// Create makes the group, sets the limits and reads them back. The supervisor
// is a process of the caller's. It is moved into the group only where systemd
// delegates that, since a scope cannot be empty. After an error, call Destroy.
func (g Group) Create(ctx context.Context, limits Limits, supervisor int) error {
	if err := g.CreateLeaf(ctx, limits, supervisor); err != nil {
		return err
	}
	if !g.IsUnified() {
		return nil
	}
	// This gives each child of Work counters of its own.
	return limitsRefused(write(g.workFile("cgroup.subtree_control"), "+memory +pids"))
}

// CreateLeaf is Create, but on v2 Work passes no controller on to children, and so can hold a process itself.
func (g Group) CreateLeaf(ctx context.Context, limits Limits, supervisor int) error {
	if err := limits.check(); err != nil {
		return err
	}
	create := g.createV1
	if g.IsUnified() {
		create = g.createV2
	}
	if g.Scope != "" {
		if err := g.startScope(ctx, supervisor); err != nil {
			return err
		}
	}
	if err := create(limits); err != nil {
		return err
	}
	return g.Verify(limits)
}

// workFile finds a control file of Work, whose name starts with its controller's.
func (g Group) workFile(name string) string {
	controller, _, _ := strings.Cut(name, ".")
	return g.Path(controller, Work, name)
}

func (g Group) read(name string) (string, error) {
	content, err := os.ReadFile(g.workFile(name))
	return strings.TrimSpace(string(content)), err
}

// number reads a control of Work that holds one. It is 0 if the control is missing or says "max".
func (g Group) number(name string) int64 {
	text, _ := g.read(name)
	value, _ := strconv.ParseInt(text, 10, 64)
	return value
}

// write never creates a file, so that a missing control is an error.
func write(path, value string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrUnsupported, fmt.Errorf(format, args...))
}
