package sqlstore

import (
	"context"
	"database/sql"
	"sync"
)

// Statement is one write under a lease.
type Statement struct {
	Query string
	Args  []any
	// Result, if set, gets the one boolean that the statement selects.
	Result *bool
}

// Group commits together the statements that come while another commit is under way.
// So many invocations share one connection, and one sync of the disk.
type Group struct {
	Deadline Deadline
	// Write runs statements in order, in one transaction. One call is made at a time.
	Write func(context.Context, []Statement) error

	mu      sync.Mutex
	next    *batch
	writing bool
}

type batch struct {
	statements []Statement
	size       int
	done       chan struct{}
	err        error
}

// Commit returns once the statement's transaction has ended.
func (g *Group) Commit(statement Statement) error {
	g.mu.Lock()
	if g.next == nil {
		g.next = &batch{done: make(chan struct{})}
	}
	joined := g.next
	joined.statements = append(joined.statements, statement)
	joined.size += sizeOf(statement.Args)
	if !g.writing {
		g.writing = true
		go g.writeBatches()
	}
	g.mu.Unlock()
	<-joined.done
	return joined.err
}

func (g *Group) writeBatches() {
	for taken := g.take(); taken != nil; taken = g.take() {
		taken.err = g.Deadline.ForBytes(taken.size).Run(context.Background(), func(ctx context.Context) error {
			return g.Write(ctx, taken.statements)
		})
		close(taken.done)
	}
}

// take returns the batch that has gathered. With none, the writing ends.
func (g *Group) take() *batch {
	g.mu.Lock()
	defer g.mu.Unlock()
	taken := g.next
	g.next = nil
	g.writing = taken != nil
	return taken
}

// sizeOf is about how many bytes a statement's arguments have.
func sizeOf(args []any) (size int) {
	for _, arg := range args {
		if text, ok := arg.(string); ok {
			size += len(text)
		}
	}
	return size
}

// InTransaction commits what work does, unless it fails.
func InTransaction(ctx context.Context, db *sql.DB, work func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it has nothing to undo after Commit
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}
