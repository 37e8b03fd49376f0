// Package lookup is how the data plane, which serves processes, files and ports, finds a sandbox of the control plane.
package lookup

import (
	"context"
	"errors"

	"github.com/nativesandbox/nativesandbox/internal/api"
)

// ErrNotFound means that a sandbox is gone, or is paused and may not be woken. E2B answers both alike.
var ErrNotFound = errors.New("the sandbox was not found")

// Sandbox is what the data plane needs to check a request and to serve it.
type Sandbox struct {
	ID string
	// Who and Target are for the calls of api.Service.
	Who    api.Principal
	Target api.Target

	// It has one token of each kind for each key of its tenant.
	AccessTokens  []string // for X-Access-Token, and the keys of signed URLs
	TrafficTokens []string // for E2B-Traffic-Access-Token
	// PublicTraffic means that its ports need no token.
	PublicTraffic bool

	User string // of a request that names none
	Dir  string // the template's folder; if empty, the user's home
	// Env holds E2B_SANDBOX, E2B_SANDBOX_ID, and the template's and the sandbox's variables, as KEY=VALUE.
	// The sandbox's record has them too, so a command gets them unasked.
	Env []string
}

// Directory finds sandboxes. It is safe for concurrent use.
type Directory interface {
	// Find looks a sandbox up in memory, whether it runs or is paused. It changes nothing.
	Find(id string) (Sandbox, bool)
	// FindSigned returns the first sandbox that has an access token which is accepted.
	FindSigned(accepts func(accessToken string) bool) (Sandbox, bool)
	// Enter is for each request, once its token has been checked. It resumes a paused sandbox that has autoResume.
	// The channel is closed when the sandbox is paused or killed, and by then Enter no longer finds it running.
	// An error is ErrNotFound, or api.ErrBusy if there is no room to wake it.
	Enter(ctx context.Context, id string) (halted <-chan struct{}, err error)
	// IsRunning is Enter's answer with no waking.
	IsRunning(ctx context.Context, id string) bool
}
