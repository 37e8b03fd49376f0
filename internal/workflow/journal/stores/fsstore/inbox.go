package fsstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/gofrs/flock"
	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores/internal/disk"
)

// inboxOf returns the folder in which an invocation's messages are files, numbered from 1.
func (s *fsStore) inboxOf(id string) string { return filepath.Join(s.invocations, id, "messages") }

func (s *fsStore) messageFile(id string, number int) string {
	return filepath.Join(s.inboxOf(id), strconv.Itoa(number)+".json")
}

// lockInbox keeps others from posting, and from removing the marker in mail/.
func (s *fsStore) lockInbox(id string) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(s.invocations, id), flock.SetFlag(os.O_RDONLY))
	err := lock.Lock()
	if errors.Is(err, fs.ErrNotExist) {
		err = journal.ErrNotFound
	}
	return lock, err
}

func (s *fsStore) Post(ctx context.Context, id string, message journal.Message) error {
	if _, err := s.Get(ctx, id); err != nil {
		return err
	}
	return journal.About(id, s.post(id, message))
}

func (s *fsStore) post(id string, message journal.Message) error {
	encoded, err := journal.EncodeMessage(message)
	if err != nil {
		return err
	}
	lock, err := s.lockInbox(id)
	if err != nil {
		return err
	}
	defer lock.Close()
	if message.Key != "" {
		earlier, err := s.readMessages(id, 0)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(earlier, func(other journal.Message) bool { return other.Key == message.Key }) {
			return journal.ErrExists
		}
	}
	count, size := s.measureInbox(id)
	if err := message.CheckRoom(count+1, size+int64(len(encoded))); err != nil {
		return err
	}
	if err := errors.Join(disk.MakeFolder(s.inboxOf(id)), mark(s.mail, id)); err != nil {
		return err
	}
	return atomicfile.Write(s.messageFile(id, count+1), encoded, 0o600)
}

func (s *fsStore) measureInbox(id string) (count int, size int64) {
	for ; ; count++ {
		info, err := os.Stat(s.messageFile(id, count+1))
		if err != nil {
			return count, size
		}
		size += info.Size()
	}
}

func (s *fsStore) Messages(_ context.Context, id string, skip int) ([]journal.Message, error) {
	if err := journal.CheckID(id); err != nil {
		return nil, err
	}
	messages, err := s.readMessages(id, skip)
	return messages, journal.About(id, err)
}

func (s *fsStore) readMessages(id string, skip int) (messages []journal.Message, err error) {
	for number := skip + 1; ; number++ {
		encoded, err := os.ReadFile(s.messageFile(id, number))
		if errors.Is(err, fs.ErrNotExist) {
			return messages, nil
		}
		if err != nil {
			return nil, err
		}
		message, err := journal.DecodeMessage(encoded)
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", number, err)
		}
		messages = append(messages, message)
	}
}

func (s *fsStore) hasUnseen(invocation journal.Invocation) bool {
	_, err := os.Stat(s.messageFile(invocation.ID, invocation.Seen+1))
	return err == nil
}

// unmarkMail removes the marker of an invocation that has seen all of its messages.
func (s *fsStore) unmarkMail(invocation journal.Invocation) error {
	if invocation.Seen == 0 {
		return nil
	}
	lock, err := s.lockInbox(invocation.ID)
	if err != nil {
		return err
	}
	defer lock.Close()
	if s.hasUnseen(invocation) {
		return nil
	}
	return os.RemoveAll(filepath.Join(s.mail, invocation.ID))
}
