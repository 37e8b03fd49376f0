package cgroup_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/nativesandbox/nativesandbox/pkg/cgroup"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

func Example() {
	ctx := context.Background()
	group, err := cgroup.Locate(ctx, "job-1")
	if err != nil {
		log.Fatal(err)
	}
	limits := cgroup.Limits{Memory: units.MiB(256), CPUs: 0.5, Pids: 64}
	if err := group.Create(ctx, limits, os.Getpid()); err != nil {
		log.Fatal(errors.Join(err, group.Destroy(ctx)))
	}
	fmt.Println("start workloads in", group.Path("memory", cgroup.Work))
}

func ExampleGroup_Path() {
	group := cgroup.Group{Dirs: map[string]string{cgroup.Unified: "/sys/fs/cgroup/job-1"}}
	fmt.Println(group.Path("memory", cgroup.Work, "memory.max"))
	// Output: /sys/fs/cgroup/job-1/work/memory.max
}
