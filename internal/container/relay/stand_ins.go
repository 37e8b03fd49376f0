package relay

import (
	"net/netip"
	"sync"

	"github.com/nativesandbox/nativesandbox/internal/container/relayproto"
	"github.com/nativesandbox/nativesandbox/internal/egress"
)

// maxStandIns is less than a block holds, so that there is always a free one. Past it, the oldest is forgotten.
const maxStandIns = relayproto.BlockSize / 2

// standIns remembers which name each address that the sandbox was given stands for.
type standIns struct {
	mutex  sync.Mutex
	names  map[netip.Addr]string
	oldest []netip.Addr
}

// of returns the stand-in of a name, in the block of the narrowest entry that lists it.
func (s *standIns) of(name string, policy egress.Policy) netip.Addr {
	block := relayproto.BlockOf(narrowestEntry(name, policy.Allow))
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for choice := 0; ; choice++ {
		address := relayproto.StandIn(block, name, choice)
		holder, taken := s.names[address]
		if !taken {
			s.add(address, name)
		}
		if !taken || holder == name {
			return address
		}
	}
}

func narrowestEntry(name string, list egress.Allowlist) (entry string) {
	for _, target := range list {
		if target.Name() == name {
			return name
		}
		if target.CoversName(name) && len(target.Name()) > len(entry) {
			entry = target.Name()
		}
	}
	if entry == "" {
		return name
	}
	return entry
}

func (s *standIns) add(address netip.Addr, name string) {
	if s.names == nil {
		s.names = map[netip.Addr]string{}
	}
	if len(s.oldest) == maxStandIns {
		delete(s.names, s.oldest[0])
		s.oldest = s.oldest[1:]
	}
	s.names[address] = name
	s.oldest = append(s.oldest, address)
}

// hostAt returns the name that an address stands for, or else the address itself.
func (s *standIns) hostAt(address netip.Addr) string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if name, known := s.names[address]; known {
		return name
	}
	return address.String()
}
