package rootfs_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
)

func Example() {
	dir, err := os.MkdirTemp("", "state")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = rootfs.RemoveAll(dir) }()

	store := rootfs.NewStore(filepath.Join(dir, "images"), rootfs.Owner{UID: os.Geteuid(), GID: os.Getegid()})
	image, err := store.Resolve(context.Background(), rootfs.Scratch)
	if err != nil {
		log.Fatal(err)
	}
	plan, err := store.Prepare(
		rootfs.Config{Image: image, Dir: filepath.Join(dir, "build"), Workspace: filepath.Join(dir, "workspace")},
	)
	if err != nil {
		log.Fatal(err)
	}
	// A process in a new mount namespace would now call plan.Mount.
	fmt.Println(plan.Config.Image.Ref)
	// Output: scratch
}
