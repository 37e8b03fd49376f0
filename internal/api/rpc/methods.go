package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
)

func methods() map[string]method {
	return map[string]method{
		"version":        withResult(call.version),
		"check":          withoutResult(call.check),
		"pull":           withResult(call.pull),
		"create":         withResult(call.create),
		"update":         withResult(call.update),
		"snapshot":       withResult(call.snapshot),
		"snapshots":      withResult(call.snapshots),
		"removeSnapshot": withoutResult(call.removeSnapshot),
		"fork":           withResult(call.fork),
		"restore":        withResult(call.restore),
		"exists":         withResult(call.exists),
		"list":           withResult(call.list),
		"stop":           withoutResult(call.stop),
		"remove":         withoutResult(call.remove),
		"stopIfIdle":     withResult(call.stopIfIdle),
		"retire":         withResult(call.retire),
		"exec":           withResult(call.exec),
		"runJs":          withResult(call.runJS),
		"dial":           withoutResult(call.dial),
		"ports":          withResult(call.ports),
		"spawn":          withResult(call.spawn),
		"processes":      withResult(call.processes),
		"processInfo":    withResult(call.processInfo),
		"logs":           withResult(call.logs),
		"wait":           withResult(call.wait),
		"kill":           withoutResult(call.kill),
		"writeInput":     withoutResult(call.writeInput),
		"closeStdin":     withoutResult(call.closeStdin),
		"resize":         withoutResult(call.resize),
		"readFile":       withoutResult(call.readFile),
		"writeFile":      withoutResult(call.writeFile),
		"readStream":     withoutResult(call.readStream),
		"writeStream":    withoutResult(call.writeStream),
		"stat":           withResult(call.stat),
		"listFiles":      withResult(call.listFiles),
		"mkdir":          withoutResult(call.mkdir),
		"rename":         withoutResult(call.rename),
		"removeFile":     withoutResult(call.removeFile),
		"chown":          withoutResult(call.chown),
		"chmod":          withoutResult(call.chmod),
		"watch":          withoutResult(call.watch),
		"feed":           withResult(call.feed),
	}
}

type method struct {
	do func(context.Context, call, json.RawMessage) (any, error)
	// The SDK's types are made from these. result is nil if there is none.
	params, result reflect.Type
}

func withResult[Params, Result any](do func(call, context.Context, Params) (Result, error)) method {
	return method{
		params: reflect.TypeFor[Params](),
		result: reflect.TypeFor[Result](),
		do: func(ctx context.Context, c call, encoded json.RawMessage) (any, error) {
			var params Params
			if err := decodeParams(encoded, &params); err != nil {
				return nil, err
			}
			return do(c, ctx, params)
		},
	}
}

func withoutResult[Params any](do func(call, context.Context, Params) error) method {
	m := withResult(func(c call, ctx context.Context, params Params) (any, error) { return nil, do(c, ctx, params) })
	m.result = nil
	return m
}

// decodeParams refuses an unknown parameter, because it may be a limit.
func decodeParams(encoded json.RawMessage, params any) error {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(params)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:] // without the structs that embed it
		return refusef("%s cannot be the %.80s; see the SDK's types", field, wrong.Value)
	}
	if err != nil {
		return refusef("invalid parameters: %v; see the SDK's types, or upgrade nativesandbox", err)
	}
	return nil
}
