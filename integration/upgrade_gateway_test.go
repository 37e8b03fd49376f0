//go:build integration

package integration

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestUpgradeServesDeployedFunctions(t *testing.T) {
	const key = "a-key-for-the-upgrade-test"
	h := newHost(t)
	h.restoreFolder("gateway", "gateway")
	gateway := h.serve("--api-key", key, "--env", "shop:REGION=eu")

	gateway.answers("/hello/there", http.StatusOK, "hello from /there")
	gateway.answers("/shop/items", http.StatusOK, `{"items":["tea"],"region":"eu"}`)
	gateway.answers("/shop/hours.txt", http.StatusOK, "open daily")

	_, pool := gateway.fetch("GET", gateway.adminURL+"/_internal/functions/hello/pool", nil, key)
	if !strings.Contains(pool, `"max":3`) {
		t.Errorf("the stored pool: %s", pool)
	}

	request, err := http.NewRequest("GET", gateway.url+"/by/host", nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Host = "hello.example"
	response, err := gateway.client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	expect(t, "reading the answer", err, nil)
	expect(t, "the stored route", string(body), "hello from /by/host")
}
