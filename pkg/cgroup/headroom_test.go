package cgroup

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

func TestHeadroomHasEachLimitAndCountsTheCacheAsFree(t *testing.T) {
	var folders []string
	for _, files := range []map[string]string{
		{"memory.max": "max\n", "memory.high": "max\n", "memory.current": "5\n", "pids.max": "max\n"},
		{"memory.limit_in_bytes": "9223372036854771712\n", "memory.usage_in_bytes": "5\n"},
		{
			"memory.max": "1000\n", "memory.high": "900\n", "memory.current": "700\n",
			"memory.stat": "anon 400\nactive_file 100\ninactive_file 200\n", "pids.max": "50\n", "pids.current": "20\n",
		},
		{
			"memory.limit_in_bytes": "2000\n", "memory.usage_in_bytes": "700\n",
			"memory.stat": "inactive_file 1\ntotal_inactive_file 200\n",
		},
	} {
		folder := t.TempDir()
		folders = append(folders, folder)
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	want := Headroom{Memory: []Supply{{500, 900}, {1500, 2000}}, Pids: []Supply{{30, 50}}}
	if got := headroomOf(folders); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
