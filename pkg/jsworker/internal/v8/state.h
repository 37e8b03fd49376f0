// What the shim's files share.
#pragma once
#include <time.h>
#include <v8.h>

#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "shim.h"

namespace ns {

// The order of the array that core/main.ts returns.
enum Hook { kRestore, kDispatch, kBuiltIn, kImport, kPrepareStack, kTrackRejection, kMakeError, kHookCount };
constexpr int kHooksSlot = 1;

// Counts the bytes of ArrayBuffers, which V8's heap limit does not see.
class Allocator final : public v8::ArrayBuffer::Allocator {
 public:
  void* Allocate(size_t size) override { return Count(Fits(size) ? calloc(size, 1) : nullptr, size); }
  void* AllocateUninitialized(size_t size) override { return Count(Fits(size) ? malloc(size) : nullptr, size); }
  void Free(void* data, size_t size) override {
    used -= size;
    free(data);
  }
  // V8 aborts if it cannot move a tiny array off its heap, and the heap limit bounds their number.
  bool Fits(size_t size) const { return limit == 0 || size <= 64 || (size <= limit && used <= limit - size); }

  // Returns true if V8 is collecting garbage for a buffer that was refused. It then asks once more, and gives up.
  bool BeginLastTry() {
    if (retry_ != kRetrying) return false;
    retry_ = kLastTry;
    return true;
  }

  size_t limit = 0;
  std::atomic<size_t> used{0};

 private:
  void* Count(void* data, size_t size) {
    if (data) used += size;
    retry_ = data || retry_ == kLastTry ? kNone : kRetrying;
    return data;
  }

  enum { kNone, kRetrying, kLastTry } retry_ = kNone;
};

struct State : ns_isolate {
  uintptr_t owner = 0;
  v8::Isolate* isolate = nullptr;
  v8::StartupData snapshot{};
  Allocator allocator;
  v8::Global<v8::Context> context;
  v8::Global<v8::Function> hooks[kHookCount];
  v8::Global<v8::ObjectTemplate> context_pair;
  std::map<std::string, v8::Global<v8::Module>> built_ins;
  std::string scratch[NS_MAX_ARGS], text;
  bool more_after_microtasks = false;  // ticks to run, or rejections to report
  int heap_overruns = 0;

  std::atomic<clockid_t> cpu_clock{0};
  std::atomic<int64_t> cpu_start{0};  // 0 between events
  std::atomic<uint32_t> sampled_task{0};
  std::atomic<bool> sample_requested{false};

  static State* Of(v8::Isolate* isolate) { return static_cast<State*>(isolate->GetData(0)); }
};

using Info = const v8::FunctionCallbackInfo<v8::Value>&;

// values.cc
v8::Local<v8::String> Text(v8::Isolate*, const char*);
std::string Utf8(v8::Isolate*, v8::Local<v8::Value>);
void FromJS(v8::Isolate*, v8::Local<v8::Value>, std::string* scratch, ns_value* out);
v8::MaybeLocal<v8::Value> ToJS(State*, const ns_value&);
v8::MaybeLocal<v8::Value> CallHook(State*, Hook, int count, v8::Local<v8::Value>* args);
void SetResult(State*, std::string);

// natives.cc
const intptr_t* ExternalReferences();
v8::Local<v8::Object> NewNatives(v8::Local<v8::Context>);
uint32_t CurrentTask(State*);
void SetContinuation(State*, v8::Local<v8::Value>);

// clone.cc
void CloneValue(Info);
void DetachBuffer(Info);

// modules.cc
v8::MaybeLocal<v8::Function> CompileUnit(v8::Local<v8::Context>, v8::Local<v8::String> name,
                                         v8::Local<v8::String> source, v8::ScriptCompiler::CompileOptions,
                                         v8::ScriptCompiler::CachedData*);
void CompileUnitNative(Info);
void EvaluateModule(Info);

}  // namespace ns

extern "C" {
void nsOp(uintptr_t owner, int id, uint32_t task, int count);
void nsAbort(bool out_of_memory, char* message);
}
