package journaltest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// StartPostgresWithTLS runs a server that also listens on a port of 127.0.0.1, where it asks for a password.
// identity is a certificate and its key, in PEM. The result is the URL of a database at that port.
func StartPostgresWithTLS(t testing.TB, port int, identity []byte) string {
	t.Helper()
	p := startPostgres(t, port, func(dir string) []string {
		file := filepath.Join(dir, "identity.pem")
		if err := os.WriteFile(file, identity, 0o600); err != nil {
			t.Fatal(err)
		}
		unprivileged(t, file)
		return []string{
			"-c", "listen_addresses=127.0.0.1", "-c", "ssl=on",
			"-c", "ssl_cert_file=" + file, "-c", "ssl_key_file=" + file,
		}
	})
	Exec(t, p.url("postgres"), "ALTER ROLE test PASSWORD 'secret'")
	return fmt.Sprintf("postgres://test:secret@127.0.0.1:%d/postgres", port)
}
