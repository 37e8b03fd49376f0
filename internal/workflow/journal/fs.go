package journal

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
)

const (
	recordFile  = "invocation.json"
	journalFile = "journal.log"
)

// fsStore keeps invocations/<id>/ for each invocation, which exists once its record does.
// An empty file queue/<id> marks each that has a DueAt, so that Due reads no others.
type fsStore struct{ invocations, queue string }

func openFS(dir string) (Store, error) {
	s := &fsStore{filepath.Join(dir, "invocations"), filepath.Join(dir, "queue")}
	return s, errors.Join(makeDir(s.invocations), makeDir(s.queue))
}

func (s *fsStore) Close() error { return nil }

func (s *fsStore) Create(ctx context.Context, invocation Invocation) error {
	id := invocation.ID
	if err := CheckID(id); err != nil {
		return err
	}
	if err := makeDir(filepath.Join(s.invocations, id)); err != nil {
		return about(id, err)
	}
	lease, err := s.lock(id)
	if errors.Is(err, ErrBusy) {
		err = ErrExists
	}
	if err != nil {
		return about(id, err)
	}
	defer lease.Release()
	if _, err := s.Get(ctx, id); !errors.Is(err, ErrNotFound) {
		return about(id, ErrExists)
	}
	// An interrupted Delete may have left entries.
	if err := errors.Join(lease.log.Truncate(0), lease.log.Sync()); err != nil {
		return about(id, err)
	}
	return lease.Save(ctx, invocation)
}

func (s *fsStore) Get(_ context.Context, id string) (Invocation, error) {
	if err := CheckID(id); err != nil {
		return Invocation{}, err
	}
	encoded, err := os.ReadFile(filepath.Join(s.invocations, id, recordFile))
	if errors.Is(err, fs.ErrNotExist) {
		err = ErrNotFound
	}
	if err != nil {
		return Invocation{}, about(id, err)
	}
	invocation, err := decodeRecord(encoded)
	invocation.ID = id // the folder may be a copy
	return invocation, about(id, err)
}

func (s *fsStore) List(ctx context.Context) ([]Invocation, error) {
	invocations, err := s.getAll(ctx, s.invocations)
	sortOldestFirst(invocations)
	return invocations, err
}

func (s *fsStore) getAll(ctx context.Context, dir string) (invocations []Invocation, err error) {
	names, err := os.ReadDir(dir)
	for _, name := range names {
		invocation, err := s.Get(ctx, name.Name())
		if err == nil {
			invocations = append(invocations, invocation)
		} else if !errors.Is(err, ErrNotFound) {
			invocations = append(invocations, unreadable(name.Name(), err))
		}
	}
	return invocations, err
}

func (s *fsStore) Due(ctx context.Context, workflows []string, now time.Time) (ids []string, err error) {
	queued, err := s.getAll(ctx, s.queue)
	slices.SortStableFunc(queued, func(a, b Invocation) int { return a.DueAt.Compare(b.DueAt) })
	for _, invocation := range queued {
		due := !invocation.DueAt.IsZero() && !invocation.DueAt.After(now)
		if due && len(ids) < maxDue && slices.Contains(workflows, invocation.Workflow) {
			ids = append(ids, invocation.ID)
		}
	}
	return ids, err
}

func (s *fsStore) Entries(ctx context.Context, id string) ([]Entry, error) {
	if _, err := s.Get(ctx, id); err != nil {
		return nil, err
	}
	entries, _, err := s.readLog(id)
	return entries, about(id, err)
}

func (s *fsStore) readLog(id string) ([]Entry, int64, error) {
	text, err := os.ReadFile(filepath.Join(s.invocations, id, journalFile))
	if err != nil {
		return nil, 0, err
	}
	return decodeLog(text)
}

func (s *fsStore) Acquire(ctx context.Context, id string) (Lease, error) {
	if err := CheckID(id); err != nil {
		return nil, err
	}
	lease, err := s.lock(id)
	if err != nil {
		return nil, about(id, err)
	}
	if _, err := s.Get(ctx, id); err != nil && !errors.Is(err, ErrDamaged) { // a damaged one can be deleted
		lease.Release()
		return nil, err
	}
	return lease, nil
}

// makeDir makes a folder, with any missing parents, that will survive a power cut.
func makeDir(dir string) error {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return atomicfile.SyncFolder(filepath.Dir(dir))
}
