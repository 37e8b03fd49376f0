//go:build integration

package integration

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// send returns a request's status and body. The headers are pairs of names and values.
func (g *runningGateway) send(method, url string, body []byte, headers ...string) (int, string) {
	g.t.Helper()
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		g.t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := g.client.Do(request)
	if err != nil {
		g.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		g.t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

// put deploys to a gateway whose --api-key is "key".
func (g *runningGateway) put(name string, bundle []byte, headers ...string) int {
	g.t.Helper()
	status, _ := g.send("PUT", g.adminURL+"/_internal/functions/"+name, bundle, append(headers, "X-API-Key", "key")...)
	return status
}

func (h *host) bundleOf(args ...string) []byte {
	h.t.Helper()
	packed := filepath.Join(h.t.TempDir(), "packed.eszip")
	h.ok(append([]string{"bundle", "-o", packed}, args...)...)
	bundle, err := os.ReadFile(packed)
	if err != nil {
		h.t.Fatal(err)
	}
	return bundle
}

// writeIdentity writes a new key and a certificate for it, and returns the key.
func writeIdentity(t *testing.T, certFile, keyFile, name string) ed25519.PrivateKey {
	t.Helper()
	public, private, keyErr := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{name}}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, encodeErr := x509.MarshalPKCS8PrivateKey(private)
	err := errors.Join(keyErr, certErr, encodeErr,
		os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	return private
}

func TestABoundSecretThatNoEnvNamesIsOnlyForThePaths(t *testing.T) {
	h := newHost(t)
	h.env = []string{"TOKEN=real", "SHARED=real"}
	module := h.functionFiles("local.ts", `export default { fetch: (_, env) => Object.keys(env).sort() }`)[0]
	flags := []string{
		"--api-key", "key", "--bind-secret", "TOKEN=api.example.com",
		"--bind-secret", "SHARED=api.example.com", "--env", "SHARED",
	}
	g := h.serve(append(flags, module)...)
	g.answers("/local/", 200, `["SHARED","TOKEN"]`)
	bundle := h.bundleOf(module)
	for _, name := range []string{"later", "local"} {
		expect(t, "the deploy", g.put(name, bundle), 200)
		g.answers("/"+name+"/", 200, `["SHARED"]`)
	}
	g.stop(syscall.SIGTERM)

	g = h.serve(flags...)
	g.answers("/later/", 200, `["SHARED"]`)
	expect(t, "a warning", strings.Contains(g.log(), "no function gets this secret"), true)
}

func TestSIGHUPReloadsCertificatesAndKeepsServing(t *testing.T) {
	h := newHost(t)
	files := h.functionFiles("f.ts", `export default () => "ok"`, "cert.pem", "", "key.pem", "")
	cert, key := files[1], files[2]
	writeIdentity(t, cert, key, "first.test")
	g := h.serve(files[0], "--tls-cert", cert, "--tls-key", key, "--admin-tls-cert", cert, "--admin-tls-key", key)
	// The test reads the certificates' names, and has no authority to check them against.
	g.client.Transport = &http.Transport{
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
		DisableKeepAlives: true,
	}
	hangUp := func(logged, name string) {
		if err := g.cmd.Process.Signal(syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the log says "+logged, func() bool { return strings.Contains(g.log(), logged) })
		for _, url := range []string{g.url, g.adminURL} {
			response, err := g.client.Get(url)
			if err != nil {
				t.Fatal(err)
			}
			response.Body.Close()
			expect(t, "the certificate of "+url, response.TLS.PeerCertificates[0].DNSNames[0], name)
		}
		g.answers("/f/", 200, "ok")
	}
	writeIdentity(t, cert, filepath.Join(t.TempDir(), "elsewhere.pem"), "halfway.test")
	hangUp("cannot reload", "first.test")
	writeIdentity(t, cert, key, "second.test")
	hangUp("reloaded", "second.test")
	expect(t, "exit status", g.stop(syscall.SIGTERM), 0)
}

func TestServeChecksTokensAndBelievesItsProxy(t *testing.T) {
	h := newHost(t)
	files := h.functionFiles("index.ts", `Deno.serve((request, info) => request.url + " " + info.remoteAddr.hostname)`,
		"cert.pem", "", "key.pem", "", "manifest.json", `{"manifestVersion":2,"name":"app","entrypoint":"index.ts",
		"flavor":"single","network":{"mode":"allowlist","allow":["api.example.com"]},"auth":{"verifyJwt":true}}`)
	app := filepath.Dir(files[0])
	key := writeIdentity(t, files[1], files[2], "id.test")
	g := h.serve(app, "--jwt-key-path", files[1], "--jwt-issuer", "us", "--jwt-audience", "shop,blog",
		"--trusted-proxy", "127.0.0.1")
	ask := func(issuer, audience string) (int, string) {
		signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: key}, nil)
		if err != nil {
			t.Fatal(err)
		}
		claims := map[string]any{"iss": issuer, "aud": audience, "exp": time.Now().Add(time.Hour).Unix()}
		token, err := jwt.Signed(signer).Claims(claims).Serialize()
		if err != nil {
			t.Fatal(err)
		}
		return g.send("GET", g.url+"/app/a", nil, "Authorization", "Bearer "+token,
			"X-Forwarded-For", "203.0.113.7", "X-Forwarded-Proto", "https", "X-Forwarded-Host", "shop.test")
	}
	g.answers("/app/", 401, "missing bearer token")
	_, body := ask("us", "blog")
	expect(t, "a good token", body, "https://shop.test/a 203.0.113.7")
	status, _ := ask("them", "blog")
	expect(t, "another issuer", status, 401)
	status, _ = ask("us", "bank")
	expect(t, "another audience", status, 401)

	key = writeIdentity(t, files[1], files[2], "id.test")
	if err := g.cmd.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the new key is in use", func() bool { status, _ := ask("us", "shop"); return status == 200 })

	serve := []string{"serve", "--listen", "127.0.0.1:0", "--admin", "off"}
	h.fails(1, "auth.verifyJwt needs a key", append(serve, app)...)
	h.fails(1, "longer", append(serve, "--jwt-secret", "short")...)
	h.fails(2, "not both", append(serve, "--jwt-secret", "short", "--jwt-key-path", files[1])...)
	h.fails(2, "--jwt-issuer and", append(serve, "--jwt-issuer", "us")...)
}

func TestASignedBundleIsDeployedOnlyUnderTheNameThatItWasMadeFor(t *testing.T) {
	h := newHost(t)
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	files := h.functionFiles("hello.ts", `export default () => "ok"`,
		"public.hex", hex.EncodeToString(key.Public().(ed25519.PublicKey)))
	g := h.serve("--api-key", "key", "--require-bundle-signature", "--bundle-public-key-path", files[1])
	putSigned := func(name string, bundle []byte) int {
		signature := base64.StdEncoding.EncodeToString(ed25519.Sign(key, bundle))
		return g.put(name, bundle, "x-bundle-signature-ed25519", signature)
	}
	plain := h.bundleOf(files[0])
	expect(t, "under its file's name", putSigned("hello", plain), 200)
	expect(t, "under another", putSigned("shop", plain), 401)
	named := h.bundleOf(files[0], "--name", "shop")
	expect(t, "under the name that it was given", putSigned("shop", named), 200)
	expect(t, "under its file's name, once it has another", putSigned("hello", named), 401)
	h.fails(2, "the manifest names", "bundle", "../examples/functions/shop", "--name", "other", "-o", files[0]+".eszip")
}
