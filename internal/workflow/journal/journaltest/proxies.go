package journaltest

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

const (
	serverPort = 5432
	relayPort  = 5434
	poolerPort = 6432
)

// socketFolder returns the folder of the server behind a URL from NewDatabase.
func socketFolder(t testing.TB, database string) string {
	parsed, err := url.Parse(database)
	if err != nil {
		t.Fatal(err)
	}
	return parsed.Query().Get("host")
}

func socketPath(folder string, port int) string {
	return filepath.Join(folder, ".s.PGSQL."+strconv.Itoa(port))
}

func onPort(database string, port int) string {
	return strings.Replace(database, "port="+strconv.Itoa(serverPort), "port="+strconv.Itoa(port), 1)
}

// Relay stands for a proxy that can get stuck.
type Relay struct {
	// URL leads to the database through the relay.
	URL string
	// A connection is mute once this has changed since it opened.
	mutings atomic.Int64
}

// StartRelay relays to a database until the end of the test.
func StartRelay(t testing.TB, database string) *Relay {
	t.Helper()
	folder := socketFolder(t, database)
	listener, err := net.Listen("unix", socketPath(folder, relayPort))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	relay := &Relay{URL: onPort(database, relayPort)}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("unix", socketPath(folder, serverPort))
			if err != nil {
				client.Close()
				continue
			}
			mutings := relay.mutings.Load()
			go relay.pass(client, server, mutings)
			go relay.pass(server, client, mutings)
		}
	}()
	return relay
}

// Mute makes the connections that are open drop all that they are sent. Later ones work.
func (r *Relay) Mute() { r.mutings.Add(1) }

func (r *Relay) pass(from, to net.Conn, mutings int64) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if r.mutings.Load() == mutings {
			_, _ = to.Write(buffer[:n]) // the other direction sees a closed connection
		}
	}
}

// StartPooler runs PgBouncer in session mode until the end of the test, and returns the URL
// of the database behind it. The settings are further lines for its configuration.
func StartPooler(t testing.TB, database, settings string) string {
	t.Helper()
	const program = "/usr/sbin/pgbouncer"
	if _, err := os.Stat(program); err != nil {
		missing(t, "PgBouncer is missing; install Debian's pgbouncer package")
	}
	folder := socketFolder(t, database)
	config := fmt.Sprintf(`[databases]
* = host=%[1]s port=%[2]d user=test
[pgbouncer]
unix_socket_dir = %[1]s
listen_port = %[3]d
auth_type = any
pool_mode = session
%[4]s
`, folder, serverPort, poolerPort, settings)
	configPath := filepath.Join(folder, "pgbouncer.ini")
	if err := os.WriteFile(configPath, []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	pooler := exec.Command(program, configPath)
	pooler.Dir = folder
	pooler.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Credential: unprivileged(t, folder)}
	pooled := onPort(database, poolerPort)
	runServer(t, pooler, pooled)
	return pooled
}
