package sqlstore

import (
	"context"
	"database/sql"
	"errors"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

func (s *Store) Post(ctx context.Context, id string, message journal.Message) error {
	if err := journal.CheckID(id); err != nil {
		return err
	}
	encoded, err := journal.EncodeMessage(message)
	if err != nil {
		return err
	}
	err = s.Deadline.ForBytes(len(encoded)).Run(ctx, func(ctx context.Context) error {
		return InTransaction(ctx, s.DB, func(tx *sql.Tx) error { return post(ctx, tx, id, message, encoded) })
	})
	return journal.About(id, err)
}

// post numbers the message under the lock of the invocation's row, so that numbers commit in order and with no gap.
func post(ctx context.Context, tx *sql.Tx, id string, message journal.Message, encoded []byte) error {
	const count = `UPDATE workflow_invocations SET posted = posted + 1, posted_bytes = posted_bytes + $2
		WHERE id = $1 RETURNING serial, posted, posted_bytes`
	var serial, size int64
	var number int
	err := tx.QueryRowContext(ctx, count, id, len(encoded)).Scan(&serial, &number, &size)
	if errors.Is(err, sql.ErrNoRows) {
		return journal.ErrNotFound
	}
	if err != nil {
		return err
	}
	const insert = `INSERT INTO workflow_messages VALUES ($1, $2, $3, $4) ON CONFLICT (invocation, key) DO NOTHING`
	key := sql.NullString{String: message.Key, Valid: message.Key != ""}
	result, err := tx.ExecContext(ctx, insert, serial, number, key, string(encoded))
	if err != nil {
		return err
	}
	if added, _ := result.RowsAffected(); added == 0 {
		return journal.ErrExists
	}
	return message.CheckRoom(number, size)
}

func (s *Store) Messages(ctx context.Context, id string, skip int) (messages []journal.Message, err error) {
	var encoded []byte
	const query = `SELECT message FROM workflow_messages
		WHERE invocation = (SELECT serial FROM workflow_invocations WHERE id = $1) AND number > $2 ORDER BY number`
	err = s.eachRow(ctx, s.Deadline, query, []any{id, skip}, []any{&encoded}, func() error {
		message, err := journal.DecodeMessage(encoded)
		messages = append(messages, message)
		return err
	})
	return messages, journal.About(id, err)
}
