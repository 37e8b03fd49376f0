package manifest

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/host/cronline"
	"github.com/robfig/cron/v3"
)

// A line that is accepted is in UTC and has a value in each field. Without one, each minute would search five years.
func FuzzCron(f *testing.F) {
	for _, seed := range []string{"*/5 1-3 ? JAN,2 2-6/2", "0 0 1 1 1,7", "TZ=UTC\t*\t*\t*\t*", ", * * * *"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, line := range []string{text, namedWeekdays(text)} {
			if checkCron(line) != nil {
				continue
			}
			times, _ := cronline.Parse(line, cronline.Standard)
			s, isFields := times.(*cron.SpecSchedule)
			if !isFields || min(s.Minute, s.Hour, s.Dom, s.Month, s.Dow) == 0 || s.Location.String() != "Local" {
				t.Errorf("%q is %+v", line, times)
			}
		}
	})
}

// A table of hosts is refused with a place, or routes as its own JSON does, and only for hosts that it has.
func FuzzRouting(f *testing.F) {
	f.Add([]byte(`{"manifestVersion":1,"routes":[{"host":"*.a.test","path":"/x/:id","targetFunction":"a"},`+
		`{"host":"B.a.test:80","path":"/*","targetFunction":"b"}]}`), "b.A.test.:8", "/x/%2f")
	f.Fuzz(func(t *testing.T, data []byte, host, path string) {
		table, err := ParseRouting("hosts.json", data)
		if err != nil {
			if _, hasPlace := errors.AsType[*Error](err); !hasPlace {
				t.Error(err)
			}
			return
		}
		shown, _ := json.Marshal(table)
		again, err := ParseRouting("hosts.json", shown)
		if err != nil {
			t.Fatalf("%s: %v", shown, err)
		}
		function, found := table.Match(host, "/"+path)
		if other, _ := again.Match(host, "/"+path); other != function || found && !table.HasHost(host) {
			t.Errorf("%q and %q go to %q, and then to %q", host, path, function, other)
		}
	})
}
