//go:build integration

package integration

import (
	"fmt"
	"net"
	"sync"
	"testing"
)

// serveActions serves, from one isolate, a function that answers /f/NAME?ARGUMENT
// with what actions[NAME](ARGUMENT) gives.
func serveActions(t *testing.T, code string, flags ...string) *runningGateway {
	t.Helper()
	h := newHost(t)
	files := h.functionFiles("f.ts", code+`
		export default async (request) => {
			const { pathname, search } = new URL(request.url);
			return Promise.resolve(search.slice(1)).then(actions[pathname.slice(1)])
				.then(String, (error) => error.code);
		};`)
	return h.serve(append(flags, "--pool-max-isolates", "1", files[0])...)
}

func TestTmpOutlivesARequestButItsOpenFilesDoNot(t *testing.T) {
	g := serveActions(t, `
		import fs from "node:fs";
		let fd;
		const actions = {
			hang() {
				fs.writeFileSync("/tmp/kept", "kept");
				fs.writeSync((fd = fs.openSync("/tmp/held", "w")), "123456");
				fs.unlinkSync("/tmp/held");
				return new Promise((resolve) => setTimeout(resolve, 60000));
			},
			read: () => fs.readFileSync("/tmp/kept"),
			stat: () => fs.fstatSync(fd).size,
			write: (text) => fs.writeFileSync("/tmp/new", text) ?? "written",
			exit: () => process.exit(1),
		};`, "--wall-clock-timeout-ms", "2000", "--vfs-total-quota-bytes", "10")
	g.answers("/f/hang", 504, "request timeout")
	g.answers("/f/exit", 200, "ERR_NOT_IMPLEMENTED")
	g.answers("/f/read", 200, "kept")
	g.answers("/f/stat", 200, "EBADF")
	g.answers("/f/write?123456", 200, "written")
	g.answers("/f/write?1234567", 200, "ENOSPC")
}

func TestEachRequestHasItsOwnAsyncLocalStore(t *testing.T) {
	g := serveActions(t, `
		import { AsyncLocalStorage } from "node:async_hooks";
		import { setTimeout } from "node:timers/promises";
		const storage = new AsyncLocalStorage();
		const actions = {
			async enter(id) {
				const before = storage.getStore();
				storage.enterWith(id);
				await setTimeout(50);
				return before + " then " + storage.getStore() + ".";
			},
		};`)
	for range 2 {
		var requests sync.WaitGroup
		for id := range 8 {
			requests.Go(func() { g.answers(fmt.Sprint("/f/enter?", id), 200, fmt.Sprint("undefined then ", id, ".")) })
		}
		requests.Wait()
	}
}

func TestASocketOutlivesItsRequest(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	g := serveActions(t, `
		import { once } from "node:events";
		import net from "node:net";
		let socket;
		const actions = {
			open: (port) => once((socket = net.connect(port, "127.0.0.1")), "connect").then(() => "open"),
			reuse: () => new Promise((resolve) => socket.write("x", (error) => resolve(error ?? "written"))),
		};`, "--allow-private-net", "127.0.0.1/32")
	g.answers(fmt.Sprint("/f/open?", listener.Addr().(*net.TCPAddr).Port), 200, "open")
	g.answers("/f/reuse", 200, "written")
}
