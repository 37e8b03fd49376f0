package webtest

import (
	"net/http"
	"testing"

	"github.com/coder/websocket"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/netservice"
)

func TestWebSocket(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/socket", echoMessages)
	config := new(network).config()
	input := map[string]string{"base": serve(t, mux).URL, "secure": serveTLS(t, mux, &config).URL}
	passScript(t, "websocket.js", input, netservice.All(egress.New(config)))
}

func echoMessages(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"chat"}})
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // it may be closed already
	conn.SetReadLimit(8 << 20)
	for {
		kind, data, err := conn.Read(r.Context())
		switch {
		case err != nil || string(data) == "drop":
			return
		case string(data) == "close":
			conn.Close(websocket.StatusGoingAway, "going")
		case string(data) == "authorization":
			data = []byte(r.Header.Get("Authorization"))
		}
		if conn.Write(r.Context(), kind, data) != nil {
			return
		}
	}
}
