//go:build integration

package integration

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const boundToken = "tok_live/0123456789+abcdef"

// withToken serves those who send the token, as a bearer's or as a password.
func withToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if password != boundToken && r.Header.Get("Authorization") != "Bearer "+boundToken {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "denied", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func echoCredential(w http.ResponseWriter, r *http.Request) {
	credential := r.Header.Get("Authorization")
	w.Header().Set("X-Echo", credential)
	w.WriteHeader(http.StatusEarlyHints)
	w.Header().Set("Trailer", "X-Late")
	w.Header().Set("Content-Encoding", "gzip")
	body := gzip.NewWriter(w)
	fmt.Fprintln(body, credential, base64.StdEncoding.EncodeToString([]byte(credential)))
	body.Close()
	w.Header().Set("X-Late", credential)
}

// newTokenServer has the neighbour serve /me, /echo, a git repository, an npm package and a Go module.
func newTokenServer(t *testing.T) *internet {
	n := newInternet(t)
	git, err := exec.LookPath("git")
	require(t, err == nil, "git")
	dir := t.TempDir()
	hostShell(t, `cd "$1"; git init -q --bare -b main repo.git; git -C repo.git config http.receivepack true
		mkdir package; echo '{"name": "private", "version": "1.0.0"}' >package/package.json
		tar -czf private.tgz package; mkdir -p bound.test/module/@v; echo v1.2.3 >bound.test/module/@v/list
		echo '{"Version": "v1.2.3"}' >bound.test/module/@v/v1.2.3.info
		echo 'module bound.test/module' >bound.test/module/@v/v1.2.3.mod
		echo '{"name": "private", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "private",
			"version": "1.0.0", "dist": {"tarball": "https://bound.test/npm/private.tgz"}}}}' >private`, dir)
	routes := http.NewServeMux()
	routes.HandleFunc("/echo", echoCredential)
	routes.Handle("/me", withToken(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "welcome")
	})))
	routes.Handle("/npm/", withToken(http.StripPrefix("/npm", http.FileServer(http.Dir(dir)))))
	routes.Handle("/repo.git/", withToken(&cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"},
	}))
	n.serveWeb(routes)
	n.h.env = append(n.h.env, "TOKEN="+boundToken)
	return n
}

const askWithToken = `curl -sS -H "Authorization: Bearer $TOKEN" `

func TestStockClientsAuthenticateWithABoundSecret(t *testing.T) {
	t.Parallel()
	h := newTokenServer(t).h
	goRoot := hostShell(t, "go env GOROOT")
	h.create("job", "--allow-host", "bound.test", "--bind-secret", "TOKEN=bound.test", "--mount", goRoot+":/go:ro")
	expect(t, "Go", h.sh("job", `GOPROXY=https://user:$TOKEN@bound.test/npm GOSUMDB=off GOROOT=/go \
		/go/bin/go list -m bound.test/module@latest`), "bound.test/module v1.2.3")
	expect(t, "curl", h.sh("job", askWithToken+"https://bound.test/me"), "welcome")
	expect(t, "git", h.sh("job", `set -e; url=https://user:$TOKEN@bound.test/repo.git
		git init -q -b main mine; cd mine; head -c 300000 /dev/urandom >file; git add file
		git -c user.name=n -c user.email=n@bound.test commit -qm pushed; git push -q "$url" main
		git clone -q "$url" ../again; cmp file ../again/file; git -C ../again log --format=%s`), "pushed")
	expect(t, "npm", h.sh("job", `set -e; echo '//bound.test/npm/:_authToken=${TOKEN}' >.npmrc
		npm install --loglevel error --fetch-retries 0 --no-audit --no-update-notifier \
			--registry https://bound.test/npm/ private >&2
		ls node_modules`), "private")
	expect(t, "Python", h.ok("exec", "job", "python3", "-c", `import os, ssl, urllib.request as u
strict = ssl.create_default_context()
strict.verify_flags |= ssl.VERIFY_X509_STRICT
request = u.Request("https://bound.test/me", headers={"Authorization": "Bearer " + os.environ["TOKEN"]})
print(u.urlopen(request, context=strict).read().decode())`), "welcome")
}

func TestAResponseThatABoundHostBreaksOffIsNotTakenForWhole(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	const size = 4 << 20
	n.serveWeb(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/cut" {
			w.Header().Set("Content-Length", fmt.Sprint(size+1))
		}
		_, _ = w.Write(make([]byte, size))
	}))
	h := n.h
	h.env = append(h.env, "TOKEN="+boundToken)
	h.create("job", "--bind-secret", "TOKEN=bound.test")
	for _, version := range []string{"--http1.0", "--http1.1"} {
		get := "curl -s -o body " + version + " https://bound.test/"
		expect(t, version+", whole", h.sh("job", get+"whole && wc -c <body"), fmt.Sprint(size))
		expect(t, version+", cut", h.sh("job", get+"cut || echo failed"), "failed")
	}
}

func TestABoundHostIsTrustedWithNoVariable(t *testing.T) {
	t.Parallel()
	h := newTokenServer(t).h
	h.create("job", "--bind-secret", "TOKEN=bound.test")
	expect(t, "sudo", h.sh("job", "sudo "+askWithToken+"https://bound.test/me"), "welcome")
	h.sh("job", `su - -c "git ls-remote https://me:$TOKEN@bound.test/repo.git"`)
	expect(t, "apt", h.sh("job", `/usr/lib/apt/apt-helper -qq -o APT::Sandbox::User=root download-file \
		"https://me:$TOKEN@bound.test/me" page >&2; cat page`), "welcome")

	const count = "grep -c 'BEGIN CERTIFICATE' /etc/ssl/certs/ca-certificates.crt"
	h.ok("fork", "job", "copy", "--bind-secret", "TOKEN=bound.test")
	expect(t, "a fork", h.sh("copy", "sudo "+askWithToken+"https://bound.test/me"), "welcome")
	expect(t, "its authority replaces its parent's", h.sh("copy", count), h.sh("job", count))

	ofHost := t.TempDir()
	succeed(t, os.WriteFile(ofHost+"/ca-certificates.crt", nil, 0o644))
	h.create("mounting", "--bind-secret", "TOKEN=bound.test", "--mount", ofHost+":/etc/ssl/certs")
	expect(t, "a bundle of the host", h.sh("mounting", "cat /etc/ssl/certs/ca-certificates.crt"), "")
}

func TestKernelTheSandboxNeverHoldsABoundSecret(t *testing.T) {
	t.Parallel()
	if ranInUserNamespace(t) {
		return
	}
	h := newTokenServer(t).h
	h.create("job", "--env", "TOKEN", "--bind-secret", "TOKEN=bound.test,impostor.bound.test,"+outsideAddress)
	expect(t, "by name", h.sh("job", askWithToken+"https://bound.test/me"), "welcome")
	expect(t, "by address", h.sh("job", askWithToken+"https://"+outsideAddress+"/me"), "welcome")
	for options, want := range map[string]string{
		"https://other.test/me":                       "denied",
		"http://bound.test/me":                        "denied",
		"-X TRACE https://bound.test/me":              "denied",
		"-H 'Host: other.test' https://bound.test/me": "only for bound.test",
		"https://impostor.bound.test/me":              "failed to verify certificate",
	} {
		if got := h.sh("job", askWithToken+options); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", options, got, want)
		}
	}
	const issuer = `curl -sv https://%s/me 2>&1 | grep issuer:`
	isTerminated := h.sh("job", fmt.Sprintf(issuer, "bound.test")) != h.sh("job", fmt.Sprintf(issuer, "other.test"))
	expect(t, "only the bound host has the sandbox's authority", isTerminated, true)

	placeholder := h.sh("job", "echo $TOKEN")
	echoes := h.sh("job", askWithToken+`-i https://bound.test/echo | tee echo
		curl -si -u "user:$TOKEN" https://bound.test/echo | tee -a echo; cat $SSL_CERT_FILE; env`)
	expect(t, "the echo has the placeholder", strings.Count(echoes, "Bearer "+placeholder), 2)
	h.ok("snapshot", "create", "job", "saved")
	h.ok("fork", "job", "copy")
	expect(t, "a fork's variables", h.sh("copy", "echo $TOKEN$SSL_CERT_FILE"), "")
	seen := echoes + h.ok("inspect", "job", "--show-env") + h.ok("inspect", "job", "--json", "--show-env") +
		h.ok("ls", "--json") + h.ok("exec", "-e", "TOKEN", "job", "env")
	encode := base64.StdEncoding.EncodeToString
	for _, secret := range []string{
		boundToken, encode([]byte("user:" + boundToken)), encode([]byte("Bearer " + boundToken)), "PRIVATE KEY",
	} {
		expect(t, "the sandbox or inspect shows "+secret, strings.Contains(seen, secret), false)
	}
	expect(t, "the files that hold it", fmt.Sprint(filesWith(h.root, boundToken)), "[sandboxes/job/record.json]")

	h.ok("rm", "job")
	expect(t, "after rm", len(filesWith(h.root, boundToken))+len(filesWith(h.root+"/runtime", "CERTIFICATE-")), 0)
}

func filesWith(root, text string) (found []string) {
	_ = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if data, _ := os.ReadFile(filepath.Join(root, path)); bytes.Contains(data, []byte(text)) {
				found = append(found, path)
			}
		}
		return nil
	})
	return found
}

func TestUpdateBindsChangesAndRevokesASecret(t *testing.T) {
	t.Parallel()
	h := newTokenServer(t).h
	h.create("job", "--read-only")
	withTheToken := h.env
	h.env = append(h.env[:len(h.env):len(h.env)], "TOKEN=outdated")
	h.ok("update", "job", "--bind-secret", "TOKEN=bound.test")
	ask := h.sh("job", `echo "curl -sk -H 'Authorization: Bearer $TOKEN' https://bound.test/me"`)
	expect(t, "the outdated value", h.sh("job", ask), "denied")

	h.env = withTheToken
	h.ok("update", "job", "--bind-secret", "TOKEN=bound.test")
	expect(t, "the same placeholder", h.sh("job", ask), "welcome")
	expect(t, "the same binding", h.create("job", "--bind-secret", "TOKEN=bound.test").Action, "reused")
	h.ok("sweep")
	expect(t, "after a sweep", h.sh("job", askWithToken+"https://bound.test/me"), "welcome")
	h.ok("stop", "job")
	h.env = withTheToken[:2] // only those of the network
	expect(t, "woken by another caller", h.sh("job", askWithToken+"https://bound.test/me"), "welcome")

	h.ok("update", "job", "--bind-secret", "none")
	expect(t, "revoked", h.sh("job", ask+"; echo $TOKEN"), "denied")
	h.fails(2, "set the variable MISSING", "update", "job", "--bind-secret", "MISSING=bound.test")
}
