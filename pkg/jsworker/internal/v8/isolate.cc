//go:build v8

// An isolate's life, and the one way into its JavaScript.
#include <libplatform/libplatform.h>
#include <pthread.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <utility>

#include "state.h"

using namespace v8;
using namespace ns;

constexpr size_t kMiB = 1 << 20;
constexpr size_t kStackBytes = 900 << 10;
constexpr int kAfterMicrotasksEvent = 0;
static const char* kLockExtension = "nativesandbox/lock";
static Platform* the_platform;

// Go moves an isolate from thread to thread, so each entry locks it and sets its stack limit.
struct Entry {
  explicit Entry(State* state) : locker(state->isolate), entered(state->isolate), handles(state->isolate) {
    state->isolate->SetStackLimit(reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - kStackBytes);
  }
  Locker locker;
  Isolate::Scope entered;
  HandleScope handles;
};

static int64_t Nanos(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static size_t OnNearHeapLimit(void* data, size_t limit, size_t) {
  auto state = static_cast<State*>(data);
#if V8_MAJOR_VERSION >= 14
  // V8 also calls this before its last try at an ArrayBuffer. The heap is not full then, and a RangeError follows.
  if (state->allocator.BeginLastTry()) return limit;
#endif
  state->isolate->TerminateExecution();
  // A little room to unwind in. Code that takes that too aborts V8, which ends the worker.
  return ++state->heap_overruns <= 2 ? limit + 16 * kMiB : limit;
}

static void OnRejection(PromiseRejectMessage message) {
  bool handled = message.GetEvent() == kPromiseHandlerAddedAfterReject;
  Isolate* isolate = Isolate::GetCurrent();
  if ((!handled && message.GetEvent() != kPromiseRejectWithNoHandler) || isolate->IsExecutionTerminating()) return;
  State* state = State::Of(isolate);
  state->more_after_microtasks = true;
  Local<Value> reason = handled ? Undefined(isolate).As<Value>() : message.GetValue();
  Local<Value> args[] = {message.GetPromise(), Boolean::New(isolate, handled), reason};
  TryCatch caught(isolate);
  CallHook(state, kTrackRejection, 3, args).IsEmpty();
  if (caught.HasTerminated()) isolate->TerminateExecution();  // V8 expects no exception here, so ask again
}

static MaybeLocal<Promise> OnImport(Local<Context>, Local<Data>, Local<Value>, Local<String> specifier,
                                    Local<FixedArray>) {
  Local<Value> promise, argument = specifier;
  if (!CallHook(State::Of(Isolate::GetCurrent()), kImport, 1, &argument).ToLocal(&promise)) return {};
  return promise.As<Promise>();
}

static MaybeLocal<Value> OnStack(Local<Context>, Local<Value> error, Local<Array> sites) {
  Local<Value> args[] = {error, sites};
  return CallHook(State::Of(Isolate::GetCurrent()), kPrepareStack, 2, args);
}

static ns_outcome Outcome(State* state, const TryCatch& caught, bool terminated) {
  if (state->heap_overruns) return NS_HEAP_LIMIT;
  if (terminated || caught.HasTerminated()) return NS_TERMINATED;
  if (!caught.HasCaught()) return NS_DONE;
  Local<Value> thrown = caught.Exception(), stack;
  bool has_stack = caught.StackTrace(state->isolate->GetCurrentContext()).ToLocal(&stack);
  SetResult(state, Utf8(state->isolate, has_stack ? stack : thrown));
  return NS_THREW;
}

static void OnFatalError(const char*, int, const char* message) {
  nsAbort(strstr(message, "invalid size") || strstr(message, "out of memory"), const_cast<char*>(message));
}

#if V8_MAJOR_VERSION < 12 || V8_MAJOR_VERSION >= 14
// V8 calls no handler from this function, but the loader prefers ours to libnode's of the same name.
#if V8_MAJOR_VERSION < 12
void V8_Fatal(const char* format, ...) {
#else
namespace v8::base {
void FatalNoSecurityImpact(const char* format, ...);
}
void v8::base::FatalNoSecurityImpact(const char* format, ...) {
#endif
  char message[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  OnFatalError(nullptr, 0, message);
  abort();
}
#endif

void ns_init(const char* flags) {
  V8::SetFlagsFromString(flags);
#if V8_MAJOR_VERSION >= 12
  V8::SetFlagsFromString("--no-memory-protection-keys");  // Go moves work to threads that lack V8's key
  V8::SetFatalErrorHandler(OnFatalError);
#endif
  the_platform = platform::NewDefaultPlatform(1).release();
  V8::InitializePlatform(the_platform);
  V8::Initialize();
  // See core/lockdown.ts for why a part of it runs as an extension.
  const char* source = "lockWhileBootstrapping(); delete this.lockWhileBootstrapping;";
  RegisterExtension(std::make_unique<Extension>(kLockExtension, source));
}

const char* ns_version(void) { return V8::GetVersion(); }

ns_isolate* ns_allocate(uintptr_t owner) {
  auto state = new State();
  state->owner = owner;
  return state;
}

static Isolate* NewIsolate(State* state, size_t heap_bytes) {
  Isolate::CreateParams params;
  params.snapshot_blob = &state->snapshot;
  params.external_references = ExternalReferences();
  params.array_buffer_allocator = &state->allocator;
  params.allow_atomics_wait = false;
  if (heap_bytes) {
    params.constraints.set_max_old_generation_size_in_bytes(heap_bytes);
    params.constraints.set_max_young_generation_size_in_bytes(std::clamp(heap_bytes * 3 / 8, 3 * kMiB, 48 * kMiB));
  }
  Isolate* isolate = Isolate::New(params);
  isolate->SetData(0, state);
  isolate->SetOOMErrorHandler([](const char* where, auto) { nsAbort(true, const_cast<char*>(where)); });
  isolate->SetFatalErrorHandler([](const char*, const char* message) { nsAbort(false, const_cast<char*>(message)); });
  return isolate;
}

ns_outcome ns_restore(ns_isolate* self, const char* snapshot, int size, int profile, size_t heap_bytes) {
  auto state = static_cast<State*>(self);
  state->snapshot = {snapshot, size};
  state->allocator.limit = heap_bytes;
  Isolate* isolate = state->isolate = NewIsolate(state, heap_bytes);
  Entry entry(state);
  isolate->SetMicrotasksPolicy(MicrotasksPolicy::kExplicit);
  isolate->AddNearHeapLimitCallback(OnNearHeapLimit, state);
  ExtensionConfiguration extensions(1, &kLockExtension);
  Local<Context> context;
  if (!Context::FromSnapshot(isolate, profile, {}, &extensions).ToLocal(&context)) {
    SetResult(state, "the snapshot cannot be restored");
    return NS_THREW;
  }
  state->context.Reset(isolate, context);
  Context::Scope entered(context);
  context->AllowCodeGenerationFromStrings(false);
  Local<Array> hooks = context->GetEmbedderData(kHooksSlot).As<Array>();
  for (int i = 0; i < kHookCount; i++) {
    state->hooks[i].Reset(isolate, hooks->Get(context, i).ToLocalChecked().As<Function>());
  }
  Local<ObjectTemplate> pair = ObjectTemplate::New(isolate);
  pair->SetInternalFieldCount(2);
  state->context_pair.Reset(isolate, pair);
  isolate->SetPromiseRejectCallback(OnRejection);
  isolate->SetHostImportModuleDynamicallyCallback(OnImport);
  isolate->SetPrepareStackTraceCallback(OnStack);
  TryCatch caught(isolate);
  CallHook(state, kRestore, 0, nullptr).IsEmpty();
  return Outcome(state, caught, false);
}

void ns_free(ns_isolate* self) {
  auto state = static_cast<State*>(self);
  if (state->isolate) {
    {
      Entry entry(state);
      state->context.Reset();
      state->context_pair.Reset();
      state->built_ins.clear();
      for (auto& hook : state->hooks) hook.Reset();
    }
    platform::NotifyIsolateShutdown(the_platform, state->isolate);
    state->isolate->Dispose();
  }
  delete state;
}

static bool CallDispatch(State* state, int kind, uint32_t task, const ns_value* values, int count) {
  Isolate* isolate = state->isolate;
  Local<Value> args[2 + NS_EVENT_ARGS] = {Integer::New(isolate, kind), Integer::NewFromUnsigned(isolate, task)};
  SetContinuation(state, args[1]);
  for (int i = 0; i < count; i++) {
    if (!ToJS(state, values[i]).ToLocal(&args[2 + i])) return false;
  }
  return !CallHook(state, kDispatch, 2 + count, args).IsEmpty();
}

static ns_outcome RunEvent(State* state, int kind, uint32_t task) {
  Isolate* isolate = state->isolate;
  Entry entry(state);
  Context::Scope entered(state->context.Get(isolate));
  isolate->CancelTerminateExecution();  // one that came too late for the last event
  TryCatch caught(isolate);
  auto running = [&] { return !caught.HasCaught() && !isolate->IsExecutionTerminating(); };
  CallDispatch(state, kind, task, state->event, NS_EVENT_ARGS);
  while (running()) {
    isolate->PerformMicrotaskCheckpoint();
    if (!running()) break;
    if (std::exchange(state->more_after_microtasks, false)) {
      CallDispatch(state, kAfterMicrotasksEvent, task, nullptr, 0);
    } else if (!platform::PumpMessageLoop(the_platform, isolate)) {
      break;
    }
  }
  return Outcome(state, caught, isolate->IsExecutionTerminating());
}

// A thread's CPU clock takes a system call to read, which costs as much as a small event. So a brief event is charged
// the time that it lasted, and the start of any event is reckoned from a recent reading.
constexpr int64_t kBriefNanos = 100000;

static int64_t RecentThreadCpu(int64_t now) {
  thread_local int64_t reading = 0, read_at = 0;
  if (now - read_at >= kBriefNanos) {
    reading = Nanos(CLOCK_THREAD_CPUTIME_ID);
    read_at = now;
  }
  return reading + (now - read_at);
}

ns_outcome ns_dispatch(ns_isolate* self, int kind, uint32_t task) {
  auto state = static_cast<State*>(self);
  clockid_t clock;
  pthread_getcpuclockid(pthread_self(), &clock);
  state->cpu_clock = clock;
  state->sampled_task = task;
  state->sample_requested = false;
  int64_t began = Nanos(CLOCK_MONOTONIC);
  int64_t cpu_start = RecentThreadCpu(began);
  state->cpu_start.store(cpu_start, std::memory_order_release);
  ns_outcome outcome = RunEvent(state, kind, task);
  state->cpu_start.store(0, std::memory_order_release);
  int64_t lasted = Nanos(CLOCK_MONOTONIC) - began;
  state->cpu_nanos = lasted < kBriefNanos ? lasted : std::max(Nanos(CLOCK_THREAD_CPUTIME_ID) - cpu_start, kBriefNanos);
  return outcome;
}

ns_outcome ns_code_cache(ns_isolate* self) {
  auto state = static_cast<State*>(self);
  Entry entry(state);
  Local<Context> context = state->context.Get(state->isolate);
  Context::Scope entered(context);
  TryCatch caught(state->isolate);
  Local<String> name = ToJS(state, state->event[0]).ToLocalChecked().As<String>();
  Local<String> source = ToJS(state, state->event[1]).ToLocalChecked().As<String>();
  Local<Function> unit;
  if (CompileUnit(context, name, source, ScriptCompiler::kEagerCompile, nullptr).ToLocal(&unit)) {
    std::unique_ptr<ScriptCompiler::CachedData> cache(ScriptCompiler::CreateCodeCacheForFunction(unit));
    SetResult(state, std::string(reinterpret_cast<const char*>(cache->data), cache->length));
  }
  return Outcome(state, caught, false);
}

size_t ns_heap_bytes(ns_isolate* self) {
  auto state = static_cast<State*>(self);
  Entry entry(state);
  HeapStatistics heap;
  state->isolate->GetHeapStatistics(&heap);
  return heap.used_heap_size() + state->allocator.used;
}

void ns_terminate(ns_isolate* self) { static_cast<State*>(self)->isolate->TerminateExecution(); }

int64_t ns_event_cpu(ns_isolate* self) {
  auto state = static_cast<State*>(self);
  int64_t start = state->cpu_start;
  return start ? Nanos(state->cpu_clock) - start : 0;
}

uint32_t ns_sample_task(ns_isolate* self) {
  auto state = static_cast<State*>(self);
  if (!state->sample_requested.exchange(true)) {
    state->isolate->RequestInterrupt([](Isolate* isolate, void*) {
      State* state = State::Of(isolate);
      HandleScope handles(isolate);
      state->sampled_task = CurrentTask(state);
      state->sample_requested = false;
    }, nullptr);
  }
  return state->sampled_task;
}
