package rpc

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/container/loopback"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// dial connects to a port, and sends as a frame the path of a socket that leads there. So the client gets a
// real socket, whose pace holds up no other call. The call lasts as long as the connection.
// A Unix socket has no reset, so a frame on stderr stands for that, and the socket stays open until the client has it.
func (c call) dial(ctx context.Context, p dialParams) error {
	found, err := c.find(ctx, p.target)
	if err != nil {
		return err
	}
	server, err := c.service.Dial(ctx, c.who, found, p.Port)
	if err != nil {
		return err
	}
	defer server.Close()
	client, err := c.acceptClient(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	defer context.AfterFunc(ctx, func() {
		server.Close()
		client.Close()
	})()
	if loopback.Join(heldOpen{client}, server.(*net.TCPConn)) == nil || ctx.Err() != nil {
		return nil
	}
	if _, err := c.stream(stderrFrame, nil).Write([]byte("the connection was reset")); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// heldOpen is a client whose Close ends the reads and writes, but tells the peer nothing.
type heldOpen struct{ *net.UnixConn }

func (h heldOpen) Close() error { return h.SetDeadline(time.Now()) }

func (c call) acceptClient(ctx context.Context) (*net.UnixConn, error) {
	folder, err := os.MkdirTemp("", "nativesandbox-dial-") // only this user can enter it
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "socket")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, errors.Join(err, errors.New("set TMPDIR to a folder with a shorter path"))
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	if _, err := c.stream(stdoutFrame, nil).Write([]byte(path)); err != nil {
		return nil, err
	}
	return listener.AcceptUnix()
}

func (c call) ports(ctx context.Context, t target) ([]sandbox.Port, error) {
	found, err := c.find(ctx, t)
	if err != nil {
		return nil, err
	}
	info, err := c.service.Inspect(ctx, c.who, found, api.NoValues)
	return append([]sandbox.Port{}, info.Ports...), err
}

// addReach reads the settings about ports and egress. It keeps nil, which is unset, apart from an empty list.
func (s settings) addReach(changes *sandbox.Changes) (err error) {
	changes.AllowHosts = s.AllowHosts
	changes.Secrets = s.Secrets
	if s.Publish != nil {
		changes.Publish = make([]sandbox.Port, len(s.Publish))
	}
	for i, text := range s.Publish {
		changes.Publish[i], err = sandbox.ParsePort(text)
		if err != nil {
			return err
		}
	}
	return nil
}
