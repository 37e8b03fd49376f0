package journaltest

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

const defaultPort = 5432

// Postgres is a server that listens on a Unix socket in a folder of its own.
type Postgres struct {
	dir       string
	port      int
	databases int
	server    *exec.Cmd
	ended     <-chan struct{}
}

// StartPostgres runs the server of Debian's postgresql package until the end of the test.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	return startPostgres(t, defaultPort, nil)
}

// startPostgres takes more arguments for the server from configure, which gets the server's folder.
func startPostgres(t testing.TB, port int, configure func(dir string) []string) *Postgres {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		missing(t, "PostgreSQL is missing; install Debian's postgresql package")
	}
	bin := filepath.Dir(found[len(found)-1])
	// Not t.TempDir: a socket's path must be short, and the server's user must reach it.
	dir, err := os.MkdirTemp("/tmp", "nativesandbox-pg-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	attributes := &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT, Credential: unprivileged(t, dir)}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), append(args, "-D", filepath.Join(dir, "data"))...)
		cmd.Dir = dir
		cmd.Env = []string{"LC_ALL=C"}
		cmd.SysProcAttr = attributes
		return cmd
	}
	initdb := command("initdb", "--no-sync", "--auth-local=trust", "--auth-host=scram-sha-256",
		"--username=test", "--encoding=UTF8")
	if output, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}

	server := command("postgres", "-k", dir, "-p", strconv.Itoa(port),
		"-c", "listen_addresses=", "-c", "shared_buffers=16MB", "-c", "dynamic_shared_memory_type=mmap")
	if configure != nil {
		server.Args = append(server.Args, configure(dir)...)
	}
	p := &Postgres{dir: dir, port: port, server: server}
	p.ended = runServer(t, server, p.url("postgres"))
	return p
}

// missing skips a test that lacks a program, or under CI=true fails it.
func missing(t testing.TB, message string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(message)
	}
	t.Skip(message)
}

// runServer runs a server until the end of the test, and returns once it answers at url.
// The channel is closed when it has ended.
func runServer(t testing.TB, server *exec.Cmd, url string) <-chan struct{} {
	t.Helper()
	var log bytes.Buffer
	server.Stderr = &log
	started := make(chan error)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		runtime.LockOSThread() // Pdeathsig follows the thread
		started <- server.Start()
		_ = server.Wait()
	}()
	if err := <-started; err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Signal(server.SysProcAttr.Pdeathsig)
		<-ended
	})

	for deadline := time.Now().Add(2 * time.Minute); execute(url, "SELECT 1") != nil; {
		select {
		case <-ended:
			t.Fatalf("%s ended:\n%s", server.Path, &log)
		case <-time.After(20 * time.Millisecond):
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s did not start", server.Path)
		}
	}
	return ended
}

// unprivileged gives dir to a user that may run PostgreSQL, which root may not.
func unprivileged(t testing.TB, dir string) *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		t.Fatal(err)
	}
	uid, _ := strconv.Atoi(account.Uid)
	gid, _ := strconv.Atoi(account.Gid)
	if err := os.Chown(dir, uid, gid); err != nil {
		t.Fatal(err)
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

// NewDatabase returns the URL of an empty database.
func (p *Postgres) NewDatabase(t testing.TB) string {
	t.Helper()
	p.databases++
	name := fmt.Sprintf("test%d", p.databases)
	Exec(t, p.url("postgres"), "CREATE DATABASE "+name)
	return p.url(name)
}

func (p *Postgres) url(database string) string {
	return "postgres://test@/" + database + "?port=" + strconv.Itoa(p.port) + "&host=" + url.QueryEscape(p.dir)
}

// Exec runs statements in a PostgreSQL database.
func Exec(t testing.TB, url, statements string) {
	t.Helper()
	if err := execute(url, statements); err != nil {
		t.Fatal(err)
	}
}

func execute(url, statements string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statements)
	return err
}
