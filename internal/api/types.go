package api

import (
	"math"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"golang.org/x/sys/unix"
)

// Milliseconds is a time as a client writes it.
type Milliseconds float64

// Duration saturates, so that a huge number does not wrap round to a short time.
func (ms Milliseconds) Duration() time.Duration {
	const most = math.MaxInt64 / 4
	nanoseconds := math.Ceil(float64(ms) * float64(time.Millisecond))
	return time.Duration(max(-most, min(nanoseconds, most)))
}

// Created says what Create did.
type Created struct {
	Name   string         `json:"name"`
	Action sandbox.Action `json:"action"`
	Reason string         `json:"reason"`
	ID     string         `json:"id"`
	Limits sandbox.Limits `json:"limits"`
	Ports  []sandbox.Port `json:"ports,omitempty"`
	// OldFiles is the snapshot of the files that the sandbox had before a rebuild onto another image or snapshot.
	OldFiles string `json:"oldFiles,omitempty"`

	// Info is the whole description, without the values of variables.
	Info sandbox.Info `json:"-"`
}

// Updated holds the settings in force after Update.
type Updated struct {
	Name          string         `json:"name"`
	ID            string         `json:"id"`
	State         sandbox.State  `json:"state"`
	Limits        sandbox.Limits `json:"limits"`
	IdleTimeoutMs int64          `json:"idleTimeoutMs"`
	MaxLifetimeMs int64          `json:"maxLifetimeMs"`
	Ports         []sandbox.Port `json:"ports,omitempty"`

	// Info is the whole description, without the values of variables.
	Info sandbox.Info `json:"-"`
}

// Copied names what a copy left out.
type Copied struct {
	Skipped []sandbox.Skipped `json:"skipped"`
}

// Ending says how a command or a script ended. sandbox.ScriptResult explains its fields.
type Ending struct {
	ExitCode        int            `json:"exitCode"`
	Reason          sandbox.Reason `json:"reason"`
	Signal          string         `json:"signal,omitempty"` // such as SIGKILL
	Message         string         `json:"message,omitempty"`
	PidsLimitHit    bool           `json:"pidsLimitHit"`
	OOMKilled       bool           `json:"oomKilled"`
	DurationMs      int64          `json:"durationMs"`
	CPUTimeMs       int64          `json:"cpuTimeMs"`
	PeakMemoryBytes int64          `json:"peakMemoryBytes"`

	// SignalNumber is set for a signal that has no name too.
	SignalNumber syscall.Signal `json:"-"`
}

func endingOf(result sandbox.ScriptResult) Ending {
	return Ending{
		ExitCode:        result.ExitCode,
		Reason:          result.Reason,
		Signal:          unix.SignalName(result.Signal),
		Message:         result.Message,
		PidsLimitHit:    result.PidsLimitHit,
		OOMKilled:       result.OOMKilled,
		DurationMs:      result.Duration.Milliseconds(),
		CPUTimeMs:       result.CPUTime.Milliseconds(),
		PeakMemoryBytes: result.PeakMemory.Bytes(),
		SignalNumber:    result.Signal,
	}
}
