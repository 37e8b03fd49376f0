package main

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"
)

func webSockets() []row {
	servers := servingBoth("echo")
	defer stopAll(servers)
	awaitAll(servers)
	loads := inRounds(servers, echoes)
	return rateRows("WebSocket echo, messages a second", loads[0], loads[1])
}

// echoes has each of many clients send a message as soon as its last has come back.
func echoes(s server) burst {
	const clients, duration = 64, 2 * time.Second
	var sockets []*websocket.Conn
	for range clients {
		socket, _, err := websocket.Dial(interrupted, "ws://"+s.address+"/echo/", nil) //nolint:bodyclose // it has none
		check(err)
		defer func() { _ = socket.CloseNow() }() // workerd leaves a close unanswered, unless the function answers it
		sockets = append(sockets, socket)
	}
	var count atomic.Int64
	var group errgroup.Group
	began := time.Now()
	for _, socket := range sockets {
		group.Go(func() error {
			for time.Since(began) < duration {
				if err := echo(socket); err != nil {
					return err
				}
				count.Add(1)
			}
			return nil
		})
	}
	// A context for each message would cost the client more than the message does.
	defer time.AfterFunc(10*duration, s.stop).Stop()
	check(group.Wait())
	return burst{count: float64(count.Load()), perSecond: float64(count.Load()) / time.Since(began).Seconds()}
}

var echoed = bytes.Repeat([]byte("message "), 8)

func echo(socket *websocket.Conn) error {
	if err := socket.Write(context.Background(), websocket.MessageText, echoed); err != nil {
		return err
	}
	_, reply, err := socket.Read(context.Background())
	if err == nil && !bytes.Equal(reply, echoed) {
		return fmt.Errorf("the echo is %q", reply)
	}
	return err
}
