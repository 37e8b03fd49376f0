package build

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/container/relayproto"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
)

// SystemRoots are where distributions keep their bundle of authorities.
var SystemRoots = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

// trustVariables tell OpenSSL, Go, Python and the other common clients which authorities to trust.
var trustVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT",
	"npm_config_cafile", "CARGO_HTTP_CAINFO", "DENO_CERT", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
}

// trustFile is named by a hash, so that it does not tell other sandboxes the build's id.
func (f folder) trustFile() string { return fmt.Sprintf("%.16x.pem", sha256.Sum256([]byte(f.ID))) }

func (f folder) trustPath() string {
	return filepath.Join(f.host.RuntimeDir(), relayproto.TrustDir, f.trustFile())
}

// TrustEnv returns the variables that make commands trust the sandbox's authority, if it has a secret.
func (b *Build) TrustEnv() (env []string) {
	if len(b.Record.Settings.Secrets) == 0 {
		return nil
	}
	for _, name := range trustVariables {
		env = append(env, name+"="+path.Join(RuntimePath, relayproto.TrustDir, b.trustFile()))
	}
	return env
}

// writeTrustedRoots writes the file of TrustEnv. It returns those of its authorities that are not the sandbox's own.
func (b *Build) writeTrustedRoots() ([]byte, error) {
	want := b.Record.Settings
	if len(want.Secrets) == 0 {
		return nil, nil
	}
	roots := readRoots(want.Trust)
	folder := filepath.Dir(b.trustPath())
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	if err := os.Chmod(folder, 0o711); err != nil {
		return nil, err
	}
	// Its draft is made among the build's files, so that a killed call leaves none behind.
	draft := b.path("trust.pem")
	if err := os.WriteFile(draft, slices.Concat([]byte(want.Trust.Certificate), roots), 0o644); err != nil {
		return nil, err
	}
	if err := os.Chmod(draft, 0o644); err != nil {
		return nil, err
	}
	return roots, os.Rename(draft, b.trustPath())
}

// readRoots returns the system's authorities and those that trust names, in PEM, each once.
// It takes only certificates, since the sandbox will see them. A file that is gone vouches for nobody.
func readRoots(trust records.Trust) (roots []byte) {
	var files []string
	if i := slices.IndexFunc(SystemRoots, exists); i >= 0 {
		files = append(files, SystemRoots[i])
	}
	for _, root := range trust.Roots {
		files = append(files, root)
		for _, name := range records.NamesIn(root) {
			files = append(files, filepath.Join(root, name))
		}
	}
	seen := map[string]bool{}
	for _, file := range files {
		text, _ := os.ReadFile(file)
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				roots = append(roots, pem.EncodeToMemory(block)...)
			}
		}
	}
	return roots
}
