package servecmd

import (
	"fmt"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestADefaultCeilingGivesWayToTheOperatorsOwnLimit(t *testing.T) {
	const defaults = "{5m0s 15m0s 268435456 10000}"
	for flags, want := range map[string]string{
		"": defaults,
		"--cpu-time-limit-ms 100 --vfs-total-quota-bytes 0":                          defaults,
		"--wall-clock-timeout-ms 0 --cpu-time-limit-ms 600000":                       "{10m0s 0s 268435456 10000}",
		"--vfs-total-quota-bytes 300000000 --egress-max-requests-per-execution 0":    "{5m0s 15m0s 300000000 0}",
		"--wall-clock-timeout-ms 0 --max-function-wall-clock-ms 1000":                "{5m0s 1s 268435456 10000}",
		"--max-function-cpu-time-ms 0 --max-function-vfs-bytes 1":                    "{0s 15m0s 1 10000}",
		"--max-function-egress-requests 5 --egress-max-requests-per-execution 20000": "{5m0s 15m0s 268435456 5}",
	} {
		app := &cli.App{Flags: serveFlags(), Action: func(c *cli.Context) error {
			options, err := gatewayOptions(c)
			if got := fmt.Sprint(options.Ceilings); got != want {
				t.Errorf("%q gives %s, want %s", flags, got, want)
			}
			return err
		}}
		if err := app.Run(strings.Fields("serve " + flags)); err != nil {
			t.Error(err)
		}
	}
}
