package webtest

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/andybalholm/brotli"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/netservice"
)

func TestFetch(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/echo", describeRequest)
	mux.HandleFunc("/mirror", mirrorBody)
	mux.HandleFunc("/encoded", encodeBody)
	mux.HandleFunc("/events", sendEvents)
	mux.HandleFunc("/deaf", func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	mux.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "10")
		fmt.Fprint(w, "short")
	})
	answer := func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Query().Get("status"))
		w.Header().Set("Location", r.URL.Query().Get("to"))
		w.Header().Set("X-Latin", "\xe9")
		w.WriteHeader(status)
	}
	mux.HandleFunc("/status", answer)
	mux.HandleFunc("/redirect", answer)

	left := map[string]chan struct{}{"cancel": make(chan struct{}), "abort": make(chan struct{})}
	mux.HandleFunc("/hold", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "A")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		close(left[r.FormValue("id")])
	})
	mux.HandleFunc("/left", func(_ http.ResponseWriter, r *http.Request) { <-left[r.FormValue("id")] })

	config := new(network).config()
	input := map[string]string{
		"base":   serve(t, mux).URL,
		"other":  serve(t, mux).URL,
		"secure": serveTLS(t, mux, &config).URL,
		"closed": refusingURL(t),
	}
	passScript(t, "fetch.js", input, netservice.All(egress.New(config)))
}

// refusingURL names a port that is ours, and on which nothing listens.
func refusingURL(t *testing.T) string {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { syscall.Close(socket) })
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: loopback.As4()}); err != nil {
		t.Fatal(err)
	}
	address, err := syscall.Getsockname(socket)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("http://%s:%d", loopback, address.(*syscall.SockaddrInet4).Port)
}

func describeRequest(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.Header()["Set-Cookie"] = r.Header["Set-Cookie"]
	_ = json.NewEncoder(w).Encode(map[string]any{
		"method":   r.Method,
		"target":   r.RequestURI,
		"protocol": r.Proto,
		"host":     r.Host,
		"headers":  r.Header,
		"length":   r.ContentLength,
		"body":     string(body),
	})
}

func mirrorBody(w http.ResponseWriter, r *http.Request) {
	controller := http.NewResponseController(w)
	_ = controller.EnableFullDuplex()
	for piece := make([]byte, 32<<10); ; {
		n, err := r.Body.Read(piece)
		_, _ = w.Write(piece[:n])
		if controller.Flush() != nil || err != nil {
			return
		}
	}
}

// encodeBody leaves the body as it is for a coding that it does not know.
func encodeBody(w http.ResponseWriter, r *http.Request) {
	body := []byte("hello")
	for coding := range strings.SplitSeq(r.FormValue("coding"), ",") {
		var packed bytes.Buffer
		raw, _ := flate.NewWriter(&packed, flate.BestSpeed)
		writers := map[string]io.WriteCloser{
			"gzip":    gzip.NewWriter(&packed),
			"deflate": zlib.NewWriter(&packed),
			"raw":     raw,
			"br":      brotli.NewWriter(&packed),
		}
		if writer := writers[coding]; writer != nil {
			_, _ = writer.Write(body)
			writer.Close()
			body = packed.Bytes()
		}
		w.Header().Add("Content-Encoding", strings.Replace(coding, "raw", "Deflate", 1))
	}
	_, _ = w.Write(body)
}

func sendEvents(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	switch r.Header.Get("Last-Event-ID") {
	case "":
		for _, piece := range []string{"\ufeffretry: 1\n: comment\ndata: one\r", "\ndata:  two\r\r",
			"event: named\nid: 7\ndata\n\ndata: unfinished\n"} {
			fmt.Fprint(w, piece)
			w.(http.Flusher).Flush()
		}
	case "7":
		fmt.Fprint(w, "id: 8\ndata: after 7\n\n")
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}
