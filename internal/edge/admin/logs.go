package admin

import (
	"errors"
	"net/http"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
)

// stallTimeout is how long a client of a log may leave it unread.
const stallTimeout = time.Minute

// getLogs has a result that writes the answer itself.
func (api *API) getLogs(v *deploy.Version) (any, error) {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-ndjson")
		control := http.NewResponseController(w)
		send := func(lines []byte) error {
			if err := control.SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
				return err
			}
			// Over HTTP/2, a deadline that passes ends the stream even if nothing is being written.
			defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
			if _, err := w.Write(lines); err != nil {
				return err
			}
			return control.Flush()
		}
		if !isOn(r, "follow") {
			_ = send(v.Recorder.Tail.Latest()) // if this fails, the client has left
			return
		}
		err := v.Recorder.Tail.Follow(r.Context(), send)
		if errors.Is(err, telemetry.ErrTooManyFollowers) {
			api.answer(w, r, nil, fail(429, err.Error()))
		}
	}), nil
}
