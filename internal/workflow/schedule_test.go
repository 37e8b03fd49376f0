package workflow

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestATimeOfDayFiresOnceWhenTheClocksChange(t *testing.T) {
	for _, c := range []struct{ zone, line, from, want string }{
		{"Europe/Paris", "30 2 * * *", "2027-03-27", "27 01:30, 28 01:30, 29 00:30"},
		{"Europe/Paris", "30 2 * * *", "2027-10-30", "30 00:30, 31 01:30, 01 01:30"},
		{"America/New_York", "30 2 * * *", "2027-03-13", "13 07:30, 14 07:30, 15 06:30"},
		{"America/New_York", "30 1 * * *", "2027-11-06", "06 05:30, 07 05:30, 08 06:30"},
		{"Europe/Paris", "30 * * * *", "2027-10-31", "31 00:30, 31 01:30, 31 02:30"},
	} {
		next, err := Schedule{Cron: c.line, Timezone: c.zone}.Times()
		must(t, err)
		at, err := time.Parse(time.DateOnly, c.from)
		must(t, err)
		var times []string
		for range 3 {
			at = next(at)
			times = append(times, at.Format("02 15:04"))
		}
		wantEqual(t, strings.Join(times, ", "), c.want)
	}
}

func TestAnIntervalIsKeptAsItIsWrittenOrRefused(t *testing.T) {
	for _, line := range []string{"@every 0s", "@every -1h", "@every 100ms", "@every 1.5s"} {
		_, err := Schedule{Cron: line}.Times()
		wantEqual(t, errors.Is(err, ErrBadSchedule), true)
	}
	next, err := Schedule{Cron: " @every 1.5m "}.Times()
	must(t, err)
	wantEqual(t, next(time.Unix(0, 0)).Unix(), int64(90))
}
