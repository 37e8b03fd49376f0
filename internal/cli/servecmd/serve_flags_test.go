package servecmd

import (
	"slices"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/urfave/cli/v2"
)

// Thunder's flags for `start`, with the defaults that are the same here.
const thunderFlags = `
	log-format=pretty host port unix-socket tls-cert tls-key admin-host admin-port admin-tls-cert admin-tls-key
	api-key require-bundle-signature bundle-public-key-path graceful-exit-timeout=30 max-heap-mib=128
	cpu-time-limit-ms=50000 wall-clock-timeout-ms=60000 egress-max-requests-per-execution=0 rate-limit=0
	vfs-total-quota-bytes=10485760 vfs-max-file-bytes=5242880 max-request-body-size=5242880
	max-response-body-size=10485760 max-connections=50000 disable-ssrf-protection=false allow-private-net
	http-outgoing-proxy https-outgoing-proxy tcp-outgoing-proxy http-no-proxy https-no-proxy tcp-no-proxy
	dns-doh-endpoint dns-max-answers=16 dns-timeout-ms=2000 pool-enabled=true pool-global-max-isolates=0
	pool-min-isolates pool-max-isolates=10 pool-min-free-memory-mib=256 pool-capacity-wait-timeout-ms=300
	pool-capacity-max-waiters=20000 context-pool-enabled context-pool-min-contexts context-pool-max-contexts
	max-contexts-per-isolate max-active-requests-per-context print-isolate-logs=true sourcemap
	zlib-max-output-length=16777216 zlib-max-input-length=8388608 zlib-operation-timeout-ms otel-enabled
	otel-endpoint otel-protocol otel-service-name otel-export-interval-ms otel-export-timeout-ms otel-enable-traces
	otel-enable-metrics otel-enable-logs otel-export-isolate-logs otel-isolate-log-batch-size`

func TestServeHasThundersFlagsVariablesAndDefaults(t *testing.T) {
	app := &cli.App{Flags: serveFlags(), Action: func(c *cli.Context) error {
		for word := range strings.FieldsSeq(thunderFlags) {
			name, value, hasDefault := strings.Cut(word, "=")
			variable := flagset.EdgeVariable(strings.Replace(name, "sourcemap", "source-map", 1))
			flag, ok := flagset.Find(c.App.Flags, name).(cli.DocGenerationFlag)
			if !ok || !slices.Equal(flag.GetEnvVars(), variable) {
				t.Errorf("--%s or %s is missing", name, variable)
			} else if hasDefault && c.String(name) != value {
				t.Errorf("--%s defaults to %s, not %s", name, c.String(name), value)
			}
		}
		return nil
	}}
	if err := app.Run([]string{"serve"}); err != nil {
		t.Fatal(err)
	}
}
