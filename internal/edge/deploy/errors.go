package deploy

import (
	"errors"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

var (
	// ErrNotFound says that no function has the name.
	ErrNotFound = errors.New("not found")
	// ErrExists says that a function has the name already.
	ErrExists = errors.New("the function exists")
	// ErrOtherName says that an upload's manifest is not for the name that it was sent to.
	ErrOtherName = errors.New("the manifest names another function")

	errNoJWTKey = &Rejection{
		Reason:  "auth.verifyJwt needs a key",
		Details: "start the gateway with --jwt-key-path, --jwt-jwks-url or --jwt-secret",
	}
)

// Rejection is the error of a deploy that failed through the fault of what was deployed.
type Rejection struct {
	Reason, Details string
	BadSignature    bool
}

func (r *Rejection) Error() string { return strings.TrimSuffix(r.Reason+": "+r.Details, ": ") }

// explainRead turns the error of reading an upload into a Rejection, unless the host is at fault.
func explainRead(err error) error {
	if errors.Is(err, ErrOtherName) {
		return err
	}
	if _, ok := errors.AsType[*manifest.Error](err); ok {
		return &Rejection{Reason: "invalid function manifest", Details: err.Error()}
	}
	if _, ok := errors.AsType[bundle.StartError](err); ok {
		return err
	}
	return &Rejection{Reason: "invalid bundle", Details: err.Error()}
}

// explainLoad turns the error of a deploy into a Rejection, if the function's own code caused it.
func explainLoad(err error) error {
	failure, ok := errors.AsType[*jshost.Failure](err)
	if !ok {
		return err
	}
	switch failure.Code {
	case jsproto.CodeException, jsproto.CodeTimeout, jsproto.CodeCPULimit, jsproto.CodeHeapLimit, jsproto.CodeOOM:
		return &Rejection{Reason: "the function does not load", Details: err.Error()}
	}
	return err
}
