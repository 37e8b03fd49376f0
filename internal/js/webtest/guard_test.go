package webtest

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/netservice"
)

func TestBlockedAddressesAreNeverDialled(t *testing.T) {
	var stub network
	mock := serve(t, http.RedirectHandler("http://10.1.2.3/", http.StatusFound))
	blocked := []string{
		strings.Replace(mock.URL, "127.0.0.1", "ok.test", 1), "http://inside.test/", "https://10.1.2.3/",
		"http://[::ffff:10.1.2.3]/", "http://[64:ff9b::10.1.2.3]/", "http://0xa.1.515/", "http://ok.test@10.1.2.3/",
	}
	passScript(t, "guard.js", map[string]any{"blocked": blocked}, netservice.All(egress.New(stub.config())))
	if !slices.Equal(slices.Compact(stub.dialed), []string{mock.Listener.Addr().String()}) {
		t.Errorf("dialled %v, want only the mock", stub.dialed)
	}
}

func TestASandboxWithNoNetworkReachesNothing(t *testing.T) {
	var stub network
	config := stub.config()
	config.WentOffline = func() bool { return true }
	passScript(
		t,
		"guard.js",
		map[string]any{"blocked": []string{serve(t, http.NotFoundHandler()).URL}},
		netservice.All(egress.New(config)),
	)
	if len(stub.dialed) > 0 {
		t.Errorf("dialled %v", stub.dialed)
	}
}

func TestCallsAreLimited(t *testing.T) {
	mock := serve(t, http.RedirectHandler("/", http.StatusFound))
	guard := egress.New(new(network).config()).For(egress.Policy{MaxCalls: 2})
	passScript(t, "guard.js", map[string]any{"limited": mock.URL}, netservice.All(guard))
}
