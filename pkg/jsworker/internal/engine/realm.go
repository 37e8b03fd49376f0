//go:build v8

package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/v8"
)

// realm is a locked-down V8 isolate and its ops. It may exist before the program that it will run.
type realm struct {
	v8           *v8.Isolate
	assets       *assets
	profile      jsproto.Profile
	heapMiB      int
	state        op.Realm
	call         op.Call
	loadingUnits int
	isolate      *isolate // nil until it has a program
}

func newRealm(assets *assets, profile jsproto.Profile, heapMiB int) (*realm, error) {
	index := slices.Index(profiles, string(profile))
	if index < 0 {
		return nil, fmt.Errorf("there is no profile %q", profile)
	}
	r := &realm{assets: assets, profile: profile, heapMiB: heapMiB}
	var err error
	r.v8, err = v8.New(assets.snapshot, index, int64(heapMiB)<<20, r.handleOp)
	if err != nil {
		return nil, fmt.Errorf("starting an isolate: %w", err)
	}
	return r, nil
}

// registerRealm adds an op that works with no program too.
func registerRealm(name string, f func(*realm, *op.Call) (any, error)) {
	op.Register(name, func(c *op.Call) (any, error) { return f(c.Realm.Engine.(*realm), c) })
}

// register adds an op of the engine's own, which gets the calling task.
func register(name string, f func(*task, *op.Call) (any, error)) {
	op.Register(name, func(c *op.Call) (any, error) { return f(c.Task.(*task), c) })
}

// handleOp serves native.op. Op 0 looks a name up, so the others' numbers are one more than their ids.
func (r *realm) handleOp(number int, taskID uint32, args []op.Value) (result op.Value) {
	iso := r.isolate
	if iso != nil && iso.retired {
		return op.Value{Kind: v8.KindHalt}
	}
	if number == 0 {
		id, ok := op.ID(string(args[0].Data))
		if !ok {
			return errorValue(fmt.Errorf("there is no op %q", args[0].Data))
		}
		return numberValue(id + 1)
	}
	definition := op.ByID(number - 1)
	defer func() {
		if recovered := recover(); recovered != nil {
			result = errorValue(fmt.Errorf("%s failed: %v", definition.Name, recovered))
		}
	}()
	r.state.Engine = r
	r.call = op.Call{Args: args, Realm: &r.state}
	if iso != nil {
		r.call.Task = iso.taskOf(taskID)
	}
	if definition.Async != nil {
		return toValue(nil, r.call.Task.(*task).startAsync(definition, &r.call))
	}
	result = toValue(definition.Sync(&r.call))
	if iso != nil && iso.retired {
		return op.Value{Kind: v8.KindHalt}
	}
	return result
}

func toValue(result any, err error) op.Value {
	if err != nil {
		return errorValue(err)
	}
	switch result := result.(type) {
	case nil:
		return op.Value{}
	case op.Null:
		return op.Value{Kind: op.KindNull}
	case bool:
		return boolValue(result)
	case int:
		return numberValue(result)
	case int64:
		return numberValue(result)
	case float64:
		return numberValue(result)
	case string:
		if len(result) > 0 { // the shim only reads it
			return op.Value{Kind: op.KindString, Data: unsafe.Slice(unsafe.StringData(result), len(result))}
		}
		return op.Value{Kind: op.KindString}
	case op.Text:
		return op.Value{Kind: op.KindString, Data: result}
	case []byte:
		return op.Value{Kind: op.KindBytes, Data: result}
	}
	encoded, err := json.Marshal(result)
	if err != nil {
		return errorValue(err)
	}
	return op.Value{Kind: op.KindJSON, Data: encoded}
}

func numberValue[N int | int64 | float64](number N) op.Value {
	return op.Value{Kind: op.KindNumber, Number: float64(number)}
}

func boolValue(value bool) op.Value {
	if value {
		return op.Value{Kind: op.KindBool, Number: 1}
	}
	return op.Value{Kind: op.KindBool}
}

func errorValue(err error) op.Value {
	thrown, ok := errors.AsType[*op.Error](err)
	if !ok {
		thrown = &op.Error{Message: err.Error()}
	}
	encoded, err := json.Marshal(thrown)
	if err != nil {
		return errorValue(err)
	}
	return op.Value{Kind: op.KindError, Data: encoded}
}
