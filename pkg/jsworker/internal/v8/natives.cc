//go:build v8

// The functions of core/native.d.ts.
#include <algorithm>
#include <vector>

#include "state.h"

using namespace v8;

namespace ns {

static void Halt(State* state) {
  state->isolate->TerminateExecution();
  // V8 notices a termination on entering a function. Without this, the caller would run on.
  Local<Value> json = Text(state->isolate, "{}");
  CallHook(state, kMakeError, 1, &json).IsEmpty();
}

static void Op(Info info) {
  constexpr size_t kKeptScratch = 256 << 10;
  State* state = State::Of(info.GetIsolate());
  int count = std::clamp(info.Length() - 1, 0, int(NS_MAX_ARGS));
  for (int i = 0; i < count; i++) FromJS(state->isolate, info[i + 1], &state->scratch[i], &state->args[i]);
  nsOp(state->owner, info[0].As<Int32>()->Value(), CurrentTask(state), count);

  ns_value result = state->result;
  Local<Value> value;
  if (result.kind == NS_HALT) {
    Halt(state);
  } else if (ToJS(state, result).ToLocal(&value)) {
    if (result.kind == NS_ERROR) state->isolate->ThrowException(value);
    else info.GetReturnValue().Set(value);
  }
  for (int i = 0; i < count; i++) {
    if (state->scratch[i].size() > kKeptScratch) std::string().swap(state->scratch[i]);
  }
}

// What follows code across `await` is a task's id, or a pair of that and a value.
static Local<Value> Continuation(State* state) {
#if V8_MAJOR_VERSION >= 12
  return state->isolate->GetContinuationPreservedEmbedderData();
#else
  return state->isolate->GetCurrentContext()->GetContinuationPreservedEmbedderData();
#endif
}

void SetContinuation(State* state, Local<Value> value) {
#if V8_MAJOR_VERSION >= 12
  state->isolate->SetContinuationPreservedEmbedderData(value);
#else
  state->isolate->GetCurrentContext()->SetContinuationPreservedEmbedderData(value);
#endif
}

uint32_t CurrentTask(State* state) {
  Local<Value> value = Continuation(state);
  if (value->IsObject()) value = value.As<Object>()->GetInternalField(0).As<Value>();
  return value->IsUint32() ? value.As<Uint32>()->Value() : 0;
}

static void TaskId(Info info) { info.GetReturnValue().Set(CurrentTask(State::Of(info.GetIsolate()))); }

static void ContextValue(Info info) {
  Local<Value> value = Continuation(State::Of(info.GetIsolate()));
  if (value->IsObject()) info.GetReturnValue().Set(value.As<Object>()->GetInternalField(1).As<Value>());
}

static void SetContext(Info info) {
  State* state = State::Of(info.GetIsolate());
  if (info[1]->IsUndefined()) return SetContinuation(state, info[0]);
  Local<Object> pair;
  if (!state->context_pair.Get(state->isolate)->NewInstance(state->isolate->GetCurrentContext()).ToLocal(&pair)) return;
  pair->SetInternalField(0, info[0]);
  pair->SetInternalField(1, info[1]);
  SetContinuation(state, pair);
}

static void CallAfterMicrotasks(Info info) { State::Of(info.GetIsolate())->more_after_microtasks = true; }

static void PromiseState(Info info) {
  if (!info[0]->IsPromise()) return;
  auto promise = info[0].As<Promise>();
  Isolate* isolate = info.GetIsolate();
  bool pending = promise->State() == Promise::kPending;
  Local<Value> result = pending ? Undefined(isolate).As<Value>() : promise->Result();
  Local<Value> details[] = {Integer::New(isolate, promise->State()), result};
  info.GetReturnValue().Set(Array::New(isolate, details, 2));
}

static void IsProxy(Info info) { info.GetReturnValue().Set(info[0]->IsProxy()); }

static const struct {
  const char* name;
  FunctionCallback callback;
} kNatives[] = {
    {"op", Op},
    {"taskId", TaskId},
    {"contextValue", ContextValue},
    {"setContext", SetContext},
    {"callAfterMicrotasks", CallAfterMicrotasks},
    {"promiseState", PromiseState},
    {"isProxy", IsProxy},
    {"cloneValue", CloneValue},
    {"detachBuffer", DetachBuffer},
    {"compileUnit", CompileUnitNative},
    {"evaluateModule", EvaluateModule},
};

const intptr_t* ExternalReferences() {
  static const std::vector<intptr_t> references = [] {
    std::vector<intptr_t> list;
    for (auto& native : kNatives) list.push_back(reinterpret_cast<intptr_t>(native.callback));
    list.push_back(0);
    return list;
  }();
  return references.data();
}

Local<Object> NewNatives(Local<Context> context) {
  Isolate* isolate = Isolate::GetCurrent();
  Local<Object> natives = Object::New(isolate);
  for (auto& native : kNatives) {
    auto function = FunctionTemplate::New(isolate, native.callback, {}, {}, 0, ConstructorBehavior::kThrow);
    natives->Set(context, Text(isolate, native.name), function->GetFunction(context).ToLocalChecked()).Check();
  }
  return natives;
}

}  // namespace ns
