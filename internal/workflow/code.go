package workflow

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"golang.org/x/sync/singleflight"
)

const (
	codeKind    = "code"
	codeVersion = 1
	// Code that no invocation has is collected once it has not been stored for keepUnusedCode.
	// A server stores what it serves more often than that.
	keepUnusedCode = time.Hour
	storeCodeEvery = 10 * time.Minute
	maxCachedCodes = 32
	// A file's times are those of the kernel's last tick, so a change within one may not show in them.
	clockTick = 20 * time.Millisecond
)

// Code is a bundled workflow.
type Code struct {
	jshost.Source
	// File is the entry's path on the host.
	File string
	// Hash names it in a store. It is empty if it is in none.
	Hash string
}

type storedCode struct {
	Version   int               `json:"version"`
	Entry     string            `json:"entry"`
	Code      []byte            `json:"code"`
	SourceMap []byte            `json:"sourceMap"`
	Files     map[string][]byte `json:"files,omitempty"`
}

func hashOf(encoded []byte) string { return fmt.Sprintf("%x", sha256.Sum256(encoded)) }

// Bundle bundles a workflow. A fault in its sources is a *journal.Failure.
func (r *Runner) Bundle(file string) (Code, error) { return r.bundle(file, nil) }

func (r *Runner) bundle(file string, onInput func(string)) (Code, error) {
	program, err := bundle.FromFile(file, bundle.Options{Workflow: true, SourceRoot: r.SourceRoot, OnInput: onInput})
	if errors.As(err, new(bundle.StartError)) {
		return Code{}, err
	}
	if err != nil {
		return Code{}, &journal.Failure{Code: CodeBundle, Message: err.Error()}
	}
	file, err = filepath.Abs(file)
	return Code{Source: jshost.Source(*program), File: file}, err
}

// Library bundles workflows, keeps each version in a store by its hash, and remembers the latest.
type Library struct {
	Runner *Runner
	Store  journal.Store

	bundling singleflight.Group
	mu       sync.Mutex
	byFile   map[string]*bundled
	byHash   map[string]Code
}

// bundled is code with the state of the files that it was made from.
type bundled struct {
	code       Code
	inputs     map[string]stamp
	freshUntil time.Time
}

// stamp changes whenever a file does. That of a missing one is zero.
type stamp struct {
	inode         uint64
	size, changed int64
}

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	stat := info.Sys().(*syscall.Stat_t)
	return stamp{stat.Ino, stat.Size, stat.Ctim.Nano()}
}

func (b *bundled) isCurrent() bool {
	if b == nil || time.Now().After(b.freshUntil) {
		return false
	}
	for path, before := range b.inputs {
		if stampOf(path) != before {
			return false
		}
	}
	return true
}

// Current returns the code that a file has now, which is then in the store.
func (l *Library) Current(ctx context.Context, file string) (Code, error) {
	l.mu.Lock()
	known := l.byFile[file]
	l.mu.Unlock()
	if known.isCurrent() {
		return known.code, nil
	}
	askedAt := time.Now()
	for {
		var beganAt time.Time
		made, err, _ := l.bundling.Do(file, func() (any, error) {
			beganAt = time.Now()
			return l.add(context.WithoutCancel(ctx), file)
		})
		if err != nil {
			return Code{}, err
		}
		// Another's bundling may have begun before the deploy that this caller has seen.
		if made := made.(*bundled); !beganAt.Before(askedAt) || made.isCurrent() {
			return made.code, nil
		}
	}
}

func (l *Library) add(ctx context.Context, file string) (*bundled, error) {
	beganAt := time.Now()
	made := &bundled{inputs: map[string]stamp{}, freshUntil: beganAt.Add(storeCodeEvery)}
	noteInput := func(path string) {
		made.inputs[path] = stampOf(path)
		if changed := made.inputs[path].changed; changed > beganAt.Add(-clockTick).UnixNano() {
			made.freshUntil = time.Time{} // it may have changed since the bundler read it
		}
	}
	noteInput(file) // a deploy may point a link in its path at other files
	code, err := l.Runner.bundle(file, noteInput)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(storedCode{codeVersion, code.Entry, code.Code, code.SourceMap, code.Files})
	if err != nil {
		return nil, err
	}
	code.Hash = hashOf(encoded)
	if err := l.Store.Define(ctx, codeKind, code.Hash, encoded); err != nil {
		return nil, fmt.Errorf("storing the workflow's code: %w", err)
	}
	made.code = code
	l.remember(code)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byFile == nil {
		l.byFile = map[string]*bundled{}
	}
	l.byFile[file] = made
	return made, nil
}

func (l *Library) remember(code Code) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byHash == nil || len(l.byHash) >= maxCachedCodes {
		l.byHash = map[string]Code{}
	}
	l.byHash[code.Hash] = code
}

// Pinned returns the code that an invocation is pinned to. For one that is not, that is what file has now.
func (l *Library) Pinned(ctx context.Context, record journal.Invocation, file string) (Code, error) {
	if record.Code == "" {
		return l.Current(ctx, cmp.Or(file, record.File))
	}
	l.mu.Lock()
	code, isKnown := l.byHash[record.Code]
	l.mu.Unlock()
	if !isKnown {
		var err error
		code, err = l.read(ctx, record.Code)
		if err != nil {
			return Code{}, journal.About(record.ID, err)
		}
		l.remember(code)
	}
	code.File = record.File
	return code, nil
}

func (l *Library) read(ctx context.Context, hash string) (Code, error) {
	encoded, err := l.Store.Definition(ctx, codeKind, hash)
	if err != nil && !errors.Is(err, journal.ErrUndefined) {
		return Code{}, err
	}
	var stored storedCode
	if hashOf(encoded) != hash || json.Unmarshal(encoded, &stored) != nil {
		const message = "the code that it is pinned to is missing or damaged; carry on with `workflow run -i ID FILE`"
		return Code{}, &journal.Failure{Code: CodeDamaged, Message: message}
	}
	if stored.Version > codeVersion {
		return Code{}, fmt.Errorf("its code has format %d: %w", stored.Version, journal.ErrNewer)
	}
	source := jshost.Source{Entry: stored.Entry, Code: stored.Code, SourceMap: stored.SourceMap, Files: stored.Files}
	return Code{Source: source, Hash: hash}, nil
}

// NewInvocation returns the record of a workflow that is pinned to its file's code, for servers to run if it is named.
// If the sources have a fault it is not pinned, and its run will report that.
func (l *Library) NewInvocation(ctx context.Context, name, file string) (journal.Invocation, error) {
	code, err := l.Current(ctx, file)
	if err != nil && !errors.As(err, new(*journal.Failure)) {
		return journal.Invocation{}, err
	}
	record := NewInvocation("", file, nil)
	record.Code = code.Hash
	if name != "" {
		record.Workflow = name
		record.DueAt = record.StartedAt
	}
	return record, nil
}

// CollectCode removes the code that no invocation is pinned to, unless it was stored lately.
func CollectCode(ctx context.Context, store journal.Store) error {
	storedAt, err := store.Defined(ctx, codeKind)
	if err != nil {
		return err
	}
	for hash, at := range storedAt {
		if time.Since(at) < keepUnusedCode {
			continue
		}
		users, err := store.List(ctx, journal.Query{Code: hash, Limit: 1})
		if err == nil && len(users) == 0 {
			err = store.Undefine(ctx, codeKind, hash)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
