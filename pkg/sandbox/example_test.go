package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

func Example() {
	ctx := context.Background()
	m, err := sandbox.Open(sandbox.Options{})
	if err != nil {
		log.Fatal(err)
	}
	sb, err := m.Temporary(ctx, sandbox.Spec{Memory: units.MiB(256), CPUs: 0.5, Network: sandbox.NetworkNone})
	if err != nil {
		log.Fatal(err)
	}
	result, err := sb.Exec(ctx, sandbox.Command{
		Args:    []string{"cat", "/sys/fs/cgroup/memory.max"},
		Stdout:  os.Stdout,
		Timeout: 10 * time.Second,
	})
	if err := errors.Join(err, sb.Remove(ctx)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Reason, result.ExitCode)
}

func ExampleManager_Create_invalid() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	m, err := sandbox.Open(sandbox.Options{Root: filepath.Join(dir, "state")})
	if err != nil {
		fmt.Println(err)
		return
	}
	_, err = m.Create(context.Background(), sandbox.Spec{Name: "job", Memory: units.KiB(512)})
	fmt.Println(errors.Is(err, sandbox.ErrInvalid), err)
	// Output: true memory 512KiB is out of range; use 6MiB to 1024TiB
}
