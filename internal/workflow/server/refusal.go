package server

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// refusal is an error that the client is told of.
type refusal struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (r *refusal) Error() string { return r.Message }

func refuse(status int, code, format string, args ...any) error {
	return &refusal{status, code, fmt.Sprintf(format, args...)}
}

// explain turns what is the client's to know into a refusal.
func explain(err error) error {
	for _, known := range []struct {
		err    error
		status int
		code   string
	}{
		{journal.ErrNotFound, http.StatusNotFound, "invocation_not_found"},
		{journal.ErrExists, http.StatusConflict, "invocation_exists"},
		{journal.ErrBusy, http.StatusServiceUnavailable, "invocation_busy"},
		{journal.ErrDamaged, http.StatusInternalServerError, "invocation_unreadable"},
		{journal.ErrNewer, http.StatusInternalServerError, "invocation_unreadable"},
		{journal.ErrInboxFull, http.StatusConflict, "inbox_full"},
		{journal.ErrUndefined, http.StatusNotFound, "schedule_not_found"},
		{workflow.ErrEnded, http.StatusConflict, "invocation_ended"},
		{workflow.ErrBadName, http.StatusBadRequest, "bad_request"},
		{workflow.ErrBadSchedule, http.StatusBadRequest, "bad_request"},
		{workflow.ErrNotWaiting, http.StatusConflict, "not_waiting"},
		{workflow.ErrWhichWait, http.StatusBadRequest, "task_required"},
	} {
		if errors.Is(err, known.err) {
			return refuse(known.status, known.code, "%v", err)
		}
	}
	return err
}
