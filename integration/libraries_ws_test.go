//go:build integration

package integration

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

func TestThePackageWSServesAndConnects(t *testing.T) {
	g := newLibraryHost(t).serve(
		libraries+"servers/ws.js", "--pool-max-isolates", "1", "--allow-private-net", "127.0.0.1/32")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	hear := func(socket *websocket.Conn) string {
		_, message, err := socket.Read(ctx)
		if err != nil {
			return websocket.CloseStatus(err).String()
		}
		return string(message)
	}
	ask := func(socket *websocket.Conn, kind websocket.MessageType, message string) string {
		if err := socket.Write(ctx, kind, []byte(message)); err != nil {
			t.Fatal(err)
		}
		return hear(socket)
	}
	join := func() *websocket.Conn {
		options := websocket.DialOptions{
			Subprotocols:    []string{"chat"},
			CompressionMode: websocket.CompressionContextTakeover,
		}
		socket, _, err := websocket.Dial(ctx, g.url+"/ws/room", &options)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = socket.CloseNow() })
		socket.SetReadLimit(-1)
		expect(t, "the subprotocol", socket.Subprotocol(), "chat")
		expect(t, "the greeting", hear(socket), "hello 127.0.0.1")
		return socket
	}

	first := join()
	for _, size := range []int{0, 125, 126, 65535, 65536, 3 << 20} {
		message := strings.Repeat("\xff", size)
		expect(t, "whether bytes came back whole", ask(first, websocket.MessageBinary, message) == message, true)
	}
	expect(t, "the answer to a ping", ask(first, websocket.MessageText, "ping"), "pong")
	expect(t, "a message in pieces", ask(first, websocket.MessageText, "pieces"), "one two")

	_ = join().Close(4000, "bye")
	expect(t, "a client's close", hear(first), "left 4000 bye")
	_ = join().CloseNow()
	expect(t, "a lost client", hear(first), "left 1006 ")
	expect(t, "the server's close", ask(join(), websocket.MessageText, "close"), "StatusCode(4001)")
	expect(t, "its report", hear(first), "left 4001 asked")
	for _, command := range []string{"terminate", "fail"} {
		expect(t, command, ask(join(), websocket.MessageText, command), "StatusInternalError")
	}

	_, refusal, _ := websocket.Dial(ctx, g.url+"/ws/private", nil)
	if refusal == nil {
		t.Fatal("a client that was refused got no response")
	}
	expect(t, "a refusal", refusal.StatusCode, http.StatusUnauthorized)
	g.answers("/ws/?to="+g.url+"/ws/room", 200, "hello 127.0.0.1")
}

func TestThePackageWSHearsOfASlowClientThatALimitEnded(t *testing.T) {
	g := newLibraryHost(t).serve(libraries+"servers/ws.js", "--pool-max-isolates", "1", "--cpu-time-limit-ms", "1000")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	join := func() *websocket.Conn {
		socket, _, err := websocket.Dial(ctx, g.url+"/ws/room", nil)
		if err == nil {
			t.Cleanup(func() { _ = socket.CloseNow() })
			_, _, err = socket.Read(ctx)
		}
		if err != nil {
			t.Fatal(err)
		}
		return socket
	}
	watcher := join()
	if err := join().Write(ctx, websocket.MessageText, []byte("overrun")); err != nil {
		t.Fatal(err)
	}
	_, report, err := watcher.Read(ctx)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "the report", string(report), "left 1006 ")
}
