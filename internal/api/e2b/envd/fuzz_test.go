package envd

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/ids"
)

// A host names a sandbox, and so a node, exactly if it has the form PORT-ID.DOMAIN.
func FuzzAddress(f *testing.F) {
	const id = "abcdefgh234567abcdefgh23"
	for _, host := range []string{"8080-" + id + ".a.test:80", "65536-" + id, "0-" + strings.ToUpper(id), "a-b.test"} {
		f.Add(host)
	}
	form := regexp.MustCompile(`^([0-9]*)-(([a-z2-7]{8})[a-z2-7]{16})(\.|$)`)
	f.Fuzz(func(t *testing.T, host string) {
		got, err := addressOf(&http.Request{Host: host})
		want := address{port: envdPort}
		var node ids.Node
		if match := form.FindStringSubmatch(strings.ToLower(host)); match != nil {
			want.id = match[2]
			want.port, _ = strconv.Atoi(match[1]) // none is 0, and too large a one is the largest
			node = ids.Node(match[3])
		}
		if want.port < 1 || want.port > 65535 {
			if err == nil {
				t.Errorf("%q is %+v", host, got)
			}
		} else if err != nil || got != want || ids.NodeOf(got.id) != node {
			t.Errorf("%q is %+v, %v; want %+v", host, got, err, want)
		}
	})
}

// A signature opens the one call that was signed, whatever else a query says.
func FuzzSignature(f *testing.F) {
	f.Add("/a", "user", "path=/a&username=user&signature_expiration=99999999999", false)
	f.Add("/a:write:b", "", "path=/a&username=b:read:&signature_expiration=99999999999", true)
	f.Add("/a", "", "path=/a&path=/b", false)
	const token, expiration = "the-access-token", "99999999999"
	f.Fuzz(func(t *testing.T, path, username, rawQuery string, writes bool) {
		query, _ := url.ParseQuery(rawQuery) // as a request's is, which keeps what can be read
		if strings.Contains(username, ":") || len(path+username) > maxSignedBytes/2 {
			return
		}
		sum := sha256.Sum256(fmt.Appendf(nil, "%s:read:%s:%s:%s", path, username, token, expiration))
		query.Set("signature", "v1_"+base64.RawStdEncoding.EncodeToString(sum[:]))
		call := signedCall{query: query, operation: "read"}
		if writes {
			call.operation = "write"
		}
		isSame := !writes && query.Get("path") == path && query.Get("username") == username &&
			query.Get("signature_expiration") == expiration
		if opens := call.verdict(call.isBy(token)) == nil; opens != isSame || call.isBy("another-token") {
			t.Errorf("the signature of %q for %q opens %q: %t", path, username, rawQuery, opens)
		}
	})
}
