package cronline

import (
	"reflect"
	"testing"

	"github.com/robfig/cron/v3"
)

func TestSevenIsSundayAsInACrontab(t *testing.T) {
	for weekdays, same := range map[string]string{
		"7": "SUN", "1,7": "MON,SUN", "5-7": "FRI,SAT,SUN", "0-7": "SUN-SAT", "7-7": "SUN",
		"1-7/2": "MON,WED,FRI,SUN", "2-7/2": "TUE,THU,SAT", "*/7": "*/7",
	} {
		got, err := Parse("7 7 7 7 "+weekdays, Standard)
		want, _ := cron.ParseStandard("7 7 7 7 " + same)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s is %+v, %v; want %+v", weekdays, got, err, want)
		}
	}
}

func TestALineThatTheLibraryWouldMishandleIsRefused(t *testing.T) {
	for _, line := range []string{"", "TZ=UTC", ", * * * *", "* * * * 8", "* * * * 17", "* * * * 1-7/0", "@every 7"} {
		if got, err := Parse(line, Standard|cron.Descriptor); err == nil {
			t.Errorf("%q is %+v", line, got)
		}
	}
}
