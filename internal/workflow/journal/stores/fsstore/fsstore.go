// Package fsstore keeps journals as plain files, with a folder for each invocation.
package fsstore

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores/internal/disk"
)

const (
	recordFile  = "invocation.json"
	journalFile = "journal.log"
)

// fsStore keeps invocations/<id>/ for each invocation, which exists once its record does.
// An empty file queue/<id> marks each that has a DueAt, so that Due reads no others.
// Likewise mail/<id> marks each that may have unseen messages.
type fsStore struct{ invocations, queue, mail, definitions string }

// Open opens the store in a folder, and creates it if need be.
func Open(dir string) (journal.Store, error) {
	s := &fsStore{
		invocations: filepath.Join(dir, "invocations"),
		queue:       filepath.Join(dir, "queue"),
		mail:        filepath.Join(dir, "mail"),
		definitions: filepath.Join(dir, "definitions"),
	}
	return s, errors.Join(disk.MakeFolder(s.invocations), disk.MakeFolder(s.queue), disk.MakeFolder(s.mail))
}

func (s *fsStore) Close() error { return nil }

func (s *fsStore) Create(ctx context.Context, invocation journal.Invocation) error {
	id := invocation.ID
	if err := journal.CheckID(id); err != nil {
		return err
	}
	if err := disk.MakeFolder(filepath.Join(s.invocations, id)); err != nil {
		return journal.About(id, err)
	}
	lease, err := s.lock(id)
	if errors.Is(err, journal.ErrBusy) {
		err = journal.ErrExists
	}
	if err != nil {
		return journal.About(id, err)
	}
	defer lease.Release()
	if _, err := s.Get(ctx, id); !errors.Is(err, journal.ErrNotFound) {
		return journal.About(id, journal.ErrExists)
	}
	// An interrupted Delete may have left entries and messages.
	if err := errors.Join(lease.log.Truncate(0), lease.log.Sync(), os.RemoveAll(s.inboxOf(id))); err != nil {
		return journal.About(id, err)
	}
	return lease.Save(ctx, invocation)
}

func (s *fsStore) Get(_ context.Context, id string) (journal.Invocation, error) {
	if err := journal.CheckID(id); err != nil {
		return journal.Invocation{}, err
	}
	encoded, err := os.ReadFile(filepath.Join(s.invocations, id, recordFile))
	if errors.Is(err, fs.ErrNotExist) {
		err = journal.ErrNotFound
	}
	if err != nil {
		return journal.Invocation{}, journal.About(id, err)
	}
	invocation, err := journal.DecodeRecord(encoded)
	invocation.ID = id // the folder may be a copy
	return invocation, journal.About(id, err)
}

func (s *fsStore) List(ctx context.Context, query journal.Query) ([]journal.Invocation, error) {
	invocations, err := s.getAll(ctx, s.invocations)
	return query.Pick(invocations), err
}

func (s *fsStore) getAll(ctx context.Context, dir string) (invocations []journal.Invocation, err error) {
	names, err := os.ReadDir(dir)
	for _, name := range names {
		invocation, err := s.Get(ctx, name.Name())
		if err == nil {
			invocations = append(invocations, invocation)
		} else if !errors.Is(err, journal.ErrNotFound) {
			invocations = append(invocations, journal.Unreadable(name.Name(), err))
		}
	}
	return invocations, err
}

func (s *fsStore) Due(ctx context.Context, workflows []string, now time.Time) (ids []string, err error) {
	queued, queueErr := s.getAll(ctx, s.queue)
	isEarly := func(i journal.Invocation) bool { return i.DueAt.IsZero() || i.DueAt.After(now) }
	queued = slices.DeleteFunc(queued, isEarly)
	slices.SortStableFunc(queued, func(a, b journal.Invocation) int { return a.DueAt.Compare(b.DueAt) })
	mailed, mailErr := s.getAll(ctx, s.mail)
	mailed = slices.DeleteFunc(mailed, func(i journal.Invocation) bool { return !s.hasUnseen(i) })
	for _, invocation := range slices.Concat(mailed, queued) {
		served := slices.Contains(workflows, invocation.Workflow)
		if served && len(ids) < journal.MaxDue && !slices.Contains(ids, invocation.ID) {
			ids = append(ids, invocation.ID)
		}
	}
	return ids, errors.Join(queueErr, mailErr)
}

func (s *fsStore) Entries(ctx context.Context, id string) ([]journal.Entry, error) {
	if _, err := s.Get(ctx, id); err != nil {
		return nil, err
	}
	entries, _, err := s.readLog(id)
	return entries, journal.About(id, err)
}

func (s *fsStore) readLog(id string) ([]journal.Entry, int64, error) {
	text, err := os.ReadFile(filepath.Join(s.invocations, id, journalFile))
	if err != nil {
		return nil, 0, err
	}
	return decodeLog(text)
}

func (s *fsStore) Acquire(ctx context.Context, id string) (journal.Lease, error) {
	if err := journal.CheckID(id); err != nil {
		return nil, err
	}
	lease, err := s.lock(id)
	if err != nil {
		return nil, journal.About(id, err)
	}
	_, err = s.Get(ctx, id)
	if err != nil && !errors.Is(err, journal.ErrDamaged) { // a damaged one can be deleted
		lease.Release()
		return nil, err
	}
	return lease, nil
}
