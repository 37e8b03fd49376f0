package sandbox

import (
	"context"
	"net/netip"
	"os"
	"slices"

	"github.com/nativesandbox/nativesandbox/pkg/netns"
)

// connect gives the container that is starting the network of its settings, and returns its address, if any.
// The lifeline is the read end of a pipe that closes when the agent ends.
func (s *Sandbox) connect(ctx context.Context, agentPID int, lifeline *os.File) (address string, err error) {
	if s.record.Settings.Network != NetworkBridge {
		return "", nil
	}
	leased, err := s.m.bridge.Attach(ctx, netns.Guest{ID: s.ID(), PID: agentPID, Lifeline: lifeline})
	if err != nil {
		return "", err
	}
	return leased.String(), nil
}

// checkRanges refuses a list of private ranges that is malformed or too long.
func checkRanges(ranges []netip.Prefix) error {
	const maxRanges = 256
	if len(ranges) > maxRanges {
		return errorOf(ErrInvalid, "%d private ranges are over the limit of %d; name wider ones", len(ranges), maxRanges)
	}
	for _, prefix := range ranges {
		if !prefix.IsValid() {
			return errorOf(ErrInvalid, "a private range is not valid; write it like 10.1.0.0/16")
		}
	}
	return nil
}

// changeNetwork brings a running sandbox from the network of the settings before to that of its record.
// The caller holds the name's lock.
func (s *Sandbox) changeNetwork(_ context.Context, before settings) error {
	now := s.record.Settings
	if now.Network == before.Network && slices.Equal(now.AllowPrivateNet, before.AllowPrivateNet) {
		return nil
	}
	return errorOf(ErrUnsupported, "the network of a running sandbox cannot be changed; stop %q first", s.Name())
}
