//go:build v8

// Making the snapshot, at build time.
#include "state.h"

using namespace v8;
using namespace ns;

// Runs core/boot, and returns the hooks that it gives. The result is empty if a step threw.
static MaybeLocal<Value> RunBootUnit(Isolate* isolate, Local<Context> context, const char* source,
                                     const char* profile) {
  Local<Object> module = Object::New(isolate);
  Local<Value> unit_args[] = {Object::New(isolate), Undefined(isolate), module};
  Local<Value> boot_args[] = {NewNatives(context), Text(isolate, profile)};
  MaybeLocal<Function> compiled =
      CompileUnit(context, Text(isolate, "core/boot"), Text(isolate, source), ScriptCompiler::kEagerCompile, nullptr);
  Local<Function> unit;
  Local<Value> exports, boot;
  if (!compiled.ToLocal(&unit)) return {};
  if (unit->Call(context, Undefined(isolate), 3, unit_args).IsEmpty()) return {};
  if (!module->Get(context, Text(isolate, "exports")).ToLocal(&exports)) return {};
  if (!exports.As<Object>()->Get(context, Text(isolate, "boot")).ToLocal(&boot)) return {};
  return boot.As<Function>()->Call(context, Undefined(isolate), 2, boot_args);
}

static bool Boot(State* state, Local<Context> context, const char* source, const char* profile) {
  Isolate* isolate = state->isolate;
  Context::Scope entered(context);
  TryCatch caught(isolate);
  Local<Value> hooks, stack;
  if (RunBootUnit(isolate, context, source, profile).ToLocal(&hooks)) {
    context->SetEmbedderData(kHooksSlot, hooks);
    return true;
  }
  bool has_stack = caught.StackTrace(context).ToLocal(&stack);
  SetResult(state, Utf8(isolate, has_stack && stack->IsString() ? stack : caught.Exception()));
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
