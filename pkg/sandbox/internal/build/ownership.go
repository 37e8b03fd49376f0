package build

import (
	"os"
	"sync/atomic"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

// ownership is what the kernel frees when the owner of a throwaway sandbox or a spare dies.
type ownership struct {
	lock    *os.File
	control atomic.Pointer[agentproto.Conn] // the agent exits when it closes

	hostnameFiles []*os.File // of a spare
}

func (b *Build) own() error {
	file, err := b.Entry.Own()
	if err != nil {
		return err
	}
	b.host.owned.Store(b.ID, &ownership{lock: file})
	return nil
}

func (h *Host) ownershipOf(id string) *ownership {
	stored, _ := h.owned.Load(id)
	owned, _ := stored.(*ownership)
	return owned
}

// GiveUpOwnership ends the agent of a throwaway build or a spare, if this process made it.
func (h *Host) GiveUpOwnership(id string) {
	if stored, ok := h.owned.LoadAndDelete(id); ok {
		owned := stored.(*ownership)
		owned.lock.Close()
		owned.setControl(nil)
		agentproto.CloseAll(owned.hostnameFiles)
	}
}

// setControl replaces the control socket of an earlier start.
func (o *ownership) setControl(control *agentproto.Conn) {
	if earlier := o.control.Swap(control); earlier != nil {
		earlier.Close()
	}
}
