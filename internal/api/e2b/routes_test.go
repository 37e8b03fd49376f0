package e2b

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestTheOpenAPIFileListsEachRouteOfOurOwn(t *testing.T) {
	text, err := os.ReadFile("../../../docs/openapi.json")
	if err != nil {
		t.Fatal(err)
	}
	var document struct{ Paths map[string]map[string]any }
	if err := json.Unmarshal(text, &document); err != nil {
		t.Fatal(err)
	}
	var described, served []string
	for path, operations := range document.Paths {
		for method := range operations {
			described = append(described, strings.ToUpper(method)+" "+strings.ReplaceAll(path, "{sandboxID}", "{id}"))
		}
	}
	for _, route := range new(Server).ownRoutes() {
		served = append(served, route.pattern)
	}
	slices.Sort(described)
	slices.Sort(served)
	if !slices.Equal(described, served) {
		t.Errorf("the file has %q, and the server %q", described, served)
	}
}

func TestTheDomainIsNeverEmpty(t *testing.T) {
	for host, want := range map[string]string{
		"127.0.0.1:3000":   "localhost:3000",
		"[::1]:3000":       "localhost:3000",
		"127.0.0.1":        "localhost",
		"localhost:3000":   "localhost:3000",
		"sandboxes.test":   "sandboxes.test",
		"203.0.113.7:3000": "no-domain-is-set.invalid",
		"":                 "no-domain-is-set.invalid",
	} {
		request := httptest.NewRequest("POST", "/v2/sandboxes", nil)
		request.Host = host
		if got := new(Server).domain(&call{Request: request}); got != want {
			t.Errorf("for %q: got %q, want %q", host, got, want)
		}
	}
}
