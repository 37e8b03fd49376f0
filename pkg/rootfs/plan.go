package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Mount shows the host's Source, a file or a folder, at Target.
type Mount struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"readOnly"`
}

// Disk is a file system in a file, whose size caps what a sandbox stores.
type Disk struct {
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"` // Mount refuses a larger file system
	Build string `json:"build"` // tells this overlay from others on the disk
}

// Config describes a sandbox's file system.
type Config struct {
	Image Image `json:"image"`
	// Stacks are those of the snapshot that the sandbox started from. With one for
	// the workspace, Workspace holds only the changes to that.
	Stacks Stacks `json:"stacks,omitempty"`
	// Seeded says that the workspace has already had what the image has in /workspace.
	Seeded bool `json:"seeded,omitempty"`
	// Dir keeps what the sandbox writes outside its workspace. Prepare makes it, and RemoveAll removes it.
	Dir string `json:"dir"`
	// Workspace is the host folder behind /workspace. Prepare makes it if need be.
	// What the image has in /workspace is moved there from Dir, so the two must be on one mount.
	Workspace  string `json:"workspace"`
	Hostname   string `json:"hostname"`
	ResolvConf []byte `json:"resolvConf"`
	// Renamable has Mount keep the files that hold the hostname open, for HostnameFiles.
	Renamable bool `json:"renamable,omitempty"`
	// Disk, if set, holds the overlay and the workspace in place of Dir and Workspace.
	Disk *Disk `json:"disk,omitempty"`
	// ReadOnly leaves writable only /workspace, Mounts, and a /tmp of TmpBytes in memory.
	ReadOnly bool  `json:"readOnly"`
	TmpBytes int64 `json:"tmpBytes"`
	// NoWorkspace leaves /workspace an empty folder of the root.
	NoWorkspace bool `json:"noWorkspace,omitempty"`
	// Throwaway says that the files need not survive a crash, so the overlay may ignore fsync.
	Throwaway bool `json:"throwaway"`
	// Rehearsal keeps the changes in a little memory and leaves those in Dir alone, which may be in use.
	// It serves to prove that a Config can be mounted.
	Rehearsal bool `json:"rehearsal"`
	// Mounts are the user's. The owner of each source appears as the image's USER, or
	// else as root. A source must be an absolute path with no symbolic link in it. If one
	// is writable, the caller must keep the sandbox from setting set-id bits.
	Mounts []Mount `json:"mounts"`
	// Binds are trusted files, such as the agent. They are read-only, keep their owner, and go directly beneath /.
	Binds []Mount `json:"binds"`
}

// Plan is a prepared Config. It survives a trip through JSON.
type Plan struct {
	Config Config `json:"config"`
	Owner  Owner  `json:"owner"`
	Layer  string `json:"layer"` // empty for Scratch
	Diffs  string `json:"diffs"` // holds those of Config.Stacks
	// ImageFolders show the image, top first.
	ImageFolders []string `json:"imageFolders"`
	// Rootless is recorded because the process that mounts is root in its own namespace either way.
	Rootless bool `json:"rootless"`

	user       Owner      // the image's USER, or root, as the mounting process sees it
	imageRoot  string     // set by Mount; empty if the image has no files
	rootMounts []*os.File // those that Mount makes read-only at its end
	nameFiles  []*os.File // set by Mount if the Config is Renamable
	// hadChanges says that an earlier start mounted the same Dir.
	hadChanges bool
}

func (s *Store) newPlan(config Config) *Plan {
	return &Plan{Config: config, Owner: s.owner, Diffs: s.diffsDir(), Rootless: os.Geteuid() != 0}
}

// Prepare does the part of the work that needs no mount. Call it before each start.
func (s *Store) Prepare(config Config) (*Plan, error) {
	plan := s.newPlan(config)
	if config.Disk == nil {
		if err := s.makeOwned(config.Workspace); err != nil {
			return nil, fmt.Errorf("make the workspace: %w", err)
		}
	}
	for _, mount := range config.Mounts {
		if err := checkNoSetID(mount); err != nil {
			return nil, err
		}
	}
	if config.Image.Digest == Scratch && config.ReadOnly && len(config.Stacks) == 0 {
		return plan, nil
	}
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	diffs, err := s.claimStacks(config)
	if err != nil {
		return nil, err
	}
	switch config.Image.Digest {
	case Scratch:
	case Host:
		plan.Layer, err = s.claimHostLayer(config.Dir)
	default:
		plan.Layer, err = s.claimImage(config.Image, config.Dir)
	}
	if err == nil && plan.Layer != "" {
		plan.ImageFolders, err = s.imageFolders(config.Image, plan.Layer)
	}
	if err == nil && !config.Rehearsal && !config.Throwaway {
		err = releaseOtherLayers(append(diffs, plan.Layer), config.Dir)
	}
	if err != nil {
		return nil, err
	}
	return plan, nil
}

func (s *Store) claimImage(image Image, build string) (string, error) {
	layer, err := s.imageDir(image.Digest)
	if err != nil {
		return "", err
	}
	err = s.claim(layer, build)
	if errors.Is(err, fs.ErrNotExist) {
		err = errorOf(ErrNoImage, "image %s is no longer stored; create the sandbox again with --image", image.Ref)
	}
	return layer, err
}

// makeOwned makes a folder for the sandbox's root, or finishes making one.
func (s *Store) makeOwned(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	return s.owner.ensureDir(dir)
}

// ensureDir leaves alone a folder that a sandbox has had, whose mode and owner are its own business.
func (o Owner) ensureDir(dir string) error {
	err := os.Mkdir(dir, 0o755)
	if errors.Is(err, fs.ErrExist) {
		info, err := os.Lstat(dir)
		if err != nil || ownerOf(info).UID != os.Geteuid() || o.UID == os.Geteuid() {
			return err
		}
	} else if err != nil {
		return err
	}
	return errors.Join(os.Chmod(dir, 0o755), os.Lchown(dir, o.UID, o.GID))
}
