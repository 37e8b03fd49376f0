package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// load is what a client saw of a server, a figure for each round.
type load struct{ perSecond, perCPUSecond, p99 sample }

// burst is what a client saw in one round.
type burst struct{ count, perSecond, p99 float64 }

// inRounds has a client take the servers in turn, after one round to warm up.
func inRounds(servers []server, client func(server) burst) []load {
	loads := make([]load, len(servers))
	for round := range 6 {
		for i, s := range servers {
			before := s.cpu()
			saw := client(s)
			if round > 0 {
				loads[i].perCPUSecond = append(loads[i].perCPUSecond, saw.count/(s.cpu()-before))
				loads[i].perSecond = append(loads[i].perSecond, saw.perSecond)
				loads[i].p99 = append(loads[i].p99, saw.p99)
			}
		}
	}
	return loads
}

// underLoad has wrk ask each server for a path, and then stops them.
func underLoad(servers []server, path string, wrkFlags ...string) []load {
	defer stopAll(servers)
	awaitAll(servers)
	return inRounds(servers, func(s server) burst { return wrk("http://"+s.address+path, wrkFlags...) })
}

func stopAll(servers []server) {
	for _, s := range servers {
		s.stop()
	}
}

var wrkReport = regexp.MustCompile(`(?s)\s99%\s+(\S+).*?(\d+) requests in.*Requests/sec:\s+(\S+)`)

func wrk(url string, flags ...string) burst {
	report := run(append([]string{"wrk", "--threads=1", "--duration=2s", "--latency", url}, flags...)...)
	figures := wrkReport.FindStringSubmatch(report)
	if figures == nil || strings.Contains(report, "Non-2xx") || strings.Contains(report, "Socket errors") {
		check(fmt.Errorf("requests to %s failed:\n%s", url, report))
	}
	return burst{
		count:     must(strconv.ParseFloat(figures[2], 64)),
		perSecond: must(strconv.ParseFloat(figures[3], 64)),
		p99:       must(time.ParseDuration(figures[1])).Seconds() * 1000,
	}
}
