package e2b

import (
	"errors"
	"net/url"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/fleet"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/page"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// A list's query is refused as invalid, or its token and template read back. Metadata finds what the SDKs escape.
func FuzzListQuery(f *testing.F) {
	f.Add("limit=2&order=asc&nextToken=MTIgYWI&state=running,paused&template=Base:v1", "a b", "%&=+")
	f.Add("startedAfter=2030-01-31T12:00:00Z&metadata=a%3Db%26c%3D%2525", "", "é")
	f.Fuzz(func(t *testing.T, rawQuery, key, value string) {
		query, _ := url.ParseQuery(rawQuery) // as a request's is, which keeps what can be read
		request, pageErr := page.Parse(query)
		wanted, filterErr := parseFilter(query)
		for _, err := range []error{pageErr, filterErr} {
			if err != nil && (!errors.Is(err, sandbox.ErrInvalid) || len(err.Error()) > 1<<10) {
				t.Errorf("%q: %v", rawQuery, err)
			}
		}
		if request.After != nil {
			again, err := page.Parse(url.Values{"nextToken": {request.After.Token()}})
			if err != nil || *again.After != *request.After {
				t.Errorf("%v came back as %v, %v", request.After, again.After, err)
			}
		}
		if name, _, _ := templates.SplitName(wanted.template); filterErr == nil && name != wanted.template {
			t.Errorf("%q came back as %q", wanted.template, name)
		}
		pairs := url.Values{url.PathEscape(key): {url.PathEscape(value)}}
		wanted, err := parseFilter(url.Values{"metadata": {pairs.Encode()}})
		finds := func(value string) bool {
			var view fleet.View
			view.Metadata = map[string]string{key: value}
			return wanted.matches(view)
		}
		if err != nil || !finds(value) || finds(value+"x") {
			t.Errorf("%q=%q was read as %q, %v", key, value, wanted.metadata, err)
		}
	})
}
