// Package op is how the prelude calls Go inside the worker. It needs no V8, so
// the packages that define ops build and test without it:
//
//	func init() {
//		op.Register("text.upper", func(c *op.Call) (any, error) { return strings.ToUpper(c.String(0)), nil })
//	}
//
// and in the prelude: const upper = op<(text: string) => string>("text.upper").
//
// A result may be nil (undefined), Null, a bool, an int, int64 or float64, a string,
// Text, or a []byte (a Uint8Array, copied). Anything else crosses as JSON.
// Arguments come from untrusted code: check them, and bound the work that they ask
// for, since Go cannot be interrupted at a limit. A panic becomes a thrown Error.
package op

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

// Func runs on the isolate's thread, and its time is charged to the calling task.
type Func func(*Call) (any, error)

// Work is the part of an asynchronous op that waits. It runs on a goroutine of
// its own, uncharged, and its context ends if the calling task fails.
type Work func(context.Context) (any, error)

// AsyncFunc starts an asynchronous op. It must copy the bytes that its Work needs.
type AsyncFunc func(*Call) (Work, error)

// Null is JavaScript's null.
type Null struct{}

// Text is UTF-8 that becomes a string.
type Text []byte

// Error is thrown as the built-in error or the DOMException that Name names.
// Any other Go error is thrown as a plain Error.
type Error struct {
	Name       string         `json:"name"` // such as "TypeError" or "OperationError"; default "Error"
	Message    string         `json:"message"`
	Properties map[string]any `json:"properties,omitempty"` // set on the error, such as code
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error of that name.
func Errorf(name, format string, args ...any) error {
	return &Error{Name: name, Message: fmt.Sprintf(format, args...)}
}

// Program is what all of a program's isolates share. Do not change it.
type Program struct {
	jsproto.Settings
	Files map[string][]byte // what /bundle shows
}

// Task is the script run, request or invocation that made a call.
type Task interface {
	// Own has release called, on the isolate's thread, when the task fails. What a task that finishes still owns
	// passes to the isolate, which releases it once later tasks have left too much. Call disown to do it yourself.
	Own(release func()) (disown func())
}

// Realm is the Go state of one isolate.
type Realm struct {
	Program *Program
	Started time.Time // when it was given its program
	Engine  any       // for the engine's own ops
	locals  map[any]any
}

// Local is state that each isolate has its own copy of, made on first use.
// If it has a Close method, that is called when the isolate ends.
type Local[T any] struct{ New func(*Program) T }

// Get returns the calling isolate's copy.
func (l *Local[T]) Get(c *Call) T {
	realm := c.Realm
	value, ok := realm.locals[l]
	if !ok {
		if realm.locals == nil {
			realm.locals = map[any]any{}
		}
		value = l.New(realm.Program)
		realm.locals[l] = value
	}
	return value.(T)
}

// Close closes the realm's locals.
func (r *Realm) Close() {
	for _, value := range r.locals {
		if closer, ok := value.(interface{ Close() }); ok {
			closer.Close()
		}
	}
	r.locals = nil
}

// Definition is a registered op. One of Sync and Async is set.
type Definition struct {
	Name  string
	Sync  Func
	Async AsyncFunc
}

var (
	definitions []Definition
	ids         = sync.OnceValue(func() map[string]int {
		byName := make(map[string]int, len(definitions))
		for id, definition := range definitions {
			if _, taken := byName[definition.Name]; taken {
				panic("two ops are named " + definition.Name)
			}
			byName[definition.Name] = id
		}
		return byName
	})
)

// Register adds an op for the prelude's op(name). Call it from init.
func Register(name string, f Func) {
	definitions = append(definitions, Definition{Name: name, Sync: f})
}

// RegisterAsync adds an op for the prelude's asyncOp(name). Call it from init.
func RegisterAsync(name string, f AsyncFunc) {
	definitions = append(definitions, Definition{Name: name, Async: f})
}

// ID returns the number by which the prelude calls an op.
func ID(name string) (int, bool) {
	id, ok := ids()[name]
	return id, ok
}

// ByID returns the op with that number.
func ByID(id int) *Definition { return &definitions[id] }
