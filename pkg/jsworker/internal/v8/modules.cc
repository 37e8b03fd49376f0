//go:build v8

// Compiling the prelude's units and the user's module.
#include <vector>

#include "state.h"

using namespace v8;

namespace ns {

static ScriptOrigin Origin([[maybe_unused]] Isolate* isolate, Local<Value> name, bool is_module) {
#if V8_MAJOR_VERSION >= 12
  return ScriptOrigin(name, 0, 0, false, -1, {}, false, false, is_module);
#else
  return ScriptOrigin(isolate, name, 0, 0, false, -1, {}, false, false, is_module);
#endif
}

MaybeLocal<Function> CompileUnit(Local<Context> context, Local<String> name, Local<String> text,
                                 ScriptCompiler::CompileOptions options, ScriptCompiler::CachedData* cache) {
  Isolate* isolate = Isolate::GetCurrent();
  Local<String> parameters[] = {Text(isolate, "exports"), Text(isolate, "require"), Text(isolate, "module"),
                                Text(isolate, "__filename"), Text(isolate, "__dirname")};
  // A path names one of the user's CommonJS files.
  bool is_path = Utf8(isolate, name)[0] == '/';
  Local<String> url = is_path ? name : String::Concat(isolate, Text(isolate, "nativesandbox:"), name);
  ScriptCompiler::Source source(text, Origin(isolate, url, false), cache);
  return ScriptCompiler::CompileFunction(context, &source, 5, parameters, 0, nullptr, options);
}

void CompileUnitNative(Info info) {
  State* state = State::Of(info.GetIsolate());
  // What goes into the snapshot is compiled whole, so that no isolate has to.
  auto options = state->snapshot.data ? ScriptCompiler::kNoCompileOptions : ScriptCompiler::kEagerCompile;
  ScriptCompiler::CachedData* cache = nullptr;
  if (info[2]->IsUint8Array()) {
    ns_value bytes;
    FromJS(state->isolate, info[2], &state->scratch[0], &bytes);
    cache = new ScriptCompiler::CachedData(reinterpret_cast<const uint8_t*>(bytes.data), bytes.size);
    options = ScriptCompiler::kConsumeCodeCache;
  }
  Local<Function> unit;
  Local<Context> context = state->isolate->GetCurrentContext();
  if (CompileUnit(context, info[0].As<String>(), info[1].As<String>(), options, cache).ToLocal(&unit)) {
    info.GetReturnValue().Set(unit);
  }
}

static MaybeLocal<Module> FindBuiltIn(Local<Context>, Local<String> specifier, Local<FixedArray>, Local<Module>) {
  Isolate* isolate = Isolate::GetCurrent();
  return State::Of(isolate)->built_ins[Utf8(isolate, specifier)].Get(isolate);
}

static MaybeLocal<Value> Evaluated(Local<Context> context, Local<Module>) {
  Local<Promise::Resolver> resolver;
  if (!Promise::Resolver::New(context).ToLocal(&resolver)) return {};
  if (resolver->Resolve(context, Undefined(Isolate::GetCurrent())).IsNothing()) return {};
  return resolver->GetPromise();
}

// Makes a module of the prelude's [name, value, name, value…] for a specifier.
static bool EnsureBuiltIn(State* state, Local<Context> context, Local<String> specifier) {
  Isolate* isolate = state->isolate;
  std::string key = Utf8(isolate, specifier);
  if (state->built_ins.count(key)) return true;
  Local<Value> list, argument = specifier;
  if (!CallHook(state, kBuiltIn, 1, &argument).ToLocal(&list)) return false;
  std::vector<Local<String>> names;
  std::vector<Local<Value>> values;
  for (uint32_t i = 0; i < list.As<Array>()->Length(); i++) {
    Local<Value> item;
    if (!list.As<Array>()->Get(context, i).ToLocal(&item)) return false;
    if (i % 2) values.push_back(item);
    else names.push_back(item.As<String>());
  }
#if V8_MAJOR_VERSION >= 12
  Local<Module> module = Module::CreateSyntheticModule(isolate, specifier, {names.data(), names.size()}, Evaluated);
#else
  Local<Module> module = Module::CreateSyntheticModule(isolate, specifier, names, Evaluated);
#endif
  if (module->InstantiateModule(context, FindBuiltIn).IsNothing()) return false;
  for (size_t i = 0; i < names.size(); i++) {
    if (module->SetSyntheticModuleExport(isolate, names[i], values[i]).IsNothing()) return false;
  }
  state->built_ins[key].Reset(isolate, module);
  return true;
}

void EvaluateModule(Info info) {
  Isolate* isolate = info.GetIsolate();
  Local<Context> context = isolate->GetCurrentContext();
  ScriptCompiler::Source source(info[1].As<String>(), Origin(isolate, info[0], true));
  Local<Module> module;
  if (!ScriptCompiler::CompileModule(isolate, &source).ToLocal(&module)) return;
  Local<FixedArray> requests = module->GetModuleRequests();
  for (int i = 0; i < requests->Length(); i++) {
#if V8_MAJOR_VERSION >= 14
    Local<Data> request = requests->Get(i);
#else
    Local<Data> request = requests->Get(context, i);
#endif
    if (!EnsureBuiltIn(State::Of(isolate), context, request.As<ModuleRequest>()->GetSpecifier())) return;
  }
  Local<Value> result[2];
  if (module->InstantiateModule(context, FindBuiltIn).IsNothing()) return;
  result[1] = module->GetModuleNamespace();
  if (module->Evaluate(context).ToLocal(&result[0])) info.GetReturnValue().Set(Array::New(isolate, result, 2));
}

}  // namespace ns
