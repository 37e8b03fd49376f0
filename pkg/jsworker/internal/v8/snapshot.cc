//go:build v8

// Making the snapshot, at build time.
#include "state.h"

using namespace v8;
using namespace ns;

static bool Boot(State* state, Local<Context> context, const char* source, const char* profile) {
  Isolate* isolate = state->isolate;
  Context::Scope entered(context);
  TryCatch caught(isolate);
  Local<Object> module = Object::New(isolate);
  Local<Value> unit_args[] = {Object::New(isolate), Undefined(isolate), module};
  Local<Value> boot_args[] = {NewNatives(context), Text(isolate, profile)};
  Local<Function> unit;
  Local<Value> exports, boot, hooks, stack;
  if (CompileUnit(context, Text(isolate, "core/boot"), Text(isolate, source), ScriptCompiler::kEagerCompile, nullptr).ToLocal(&unit) &&
      !unit->Call(context, Undefined(isolate), 3, unit_args).IsEmpty() &&
      module->Get(context, Text(isolate, "exports")).ToLocal(&exports) &&
      exports.As<Object>()->Get(context, Text(isolate, "boot")).ToLocal(&boot) &&
      boot.As<Function>()->Call(context, Undefined(isolate), 2, boot_args).ToLocal(&hooks)) {
    context->SetEmbedderData(kHooksSlot, hooks);
    return true;
  }
  SetResult(state, Utf8(isolate, caught.StackTrace(context).ToLocal(&stack) && stack->IsString() ? stack : caught.Exception()));
  return false;
}

bool ns_snapshot(ns_isolate* builder, const char* boot, const char** profiles, int count) {
  auto state = static_cast<State*>(builder);
  SnapshotCreator creator(ExternalReferences());
  Isolate* isolate = state->isolate = creator.GetIsolate();
  isolate->SetData(0, state);
  bool ok = true;
  {
    HandleScope handles(isolate);
    creator.SetDefaultContext(Context::New(isolate));
    for (int i = 0; ok && i < count; i++) {
      Local<Context> context = Context::New(isolate);
      if ((ok = Boot(state, context, boot, profiles[i]))) creator.AddContext(context);
    }
  }
  StartupData blob = creator.CreateBlob(SnapshotCreator::FunctionCodeHandling::kKeep);
  if (ok) SetResult(state, std::string(blob.data, blob.raw_size));
  delete[] blob.data;
  state->isolate = nullptr;  // the creator disposes of it
  return ok;
}
