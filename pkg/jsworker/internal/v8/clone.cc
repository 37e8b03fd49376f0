//go:build v8

// structuredClone, on V8's ValueSerializer.
#include "state.h"

using namespace v8;

namespace ns {
namespace {

// The serialised form is outside the heap limit, and repeats a string each time that it occurs.
constexpr size_t kMaxSerialized = 256 << 20;

// Both ends are in one isolate, so what V8 cannot write is set aside in an array and written as its index.
class Cloner final : public ValueSerializer::Delegate, public ValueDeserializer::Delegate {
 public:
  Cloner(Isolate* isolate, Local<Function> copy, Local<Function> refuse)
      : isolate_(isolate), context_(isolate->GetCurrentContext()), copy_(copy), refuse_(refuse),
        aside_(Array::New(isolate)) {}

  MaybeLocal<Value> Clone(Local<Value> value) {
    ValueSerializer serializer(isolate_, this);
    serializer_ = &serializer;
    serializer.WriteHeader();
    if (serializer.WriteValue(context_, value).IsNothing()) return {};
    auto [data, size] = serializer.Release();
    std::unique_ptr<uint8_t, decltype(&free)> owner(data, free);
    ValueDeserializer deserializer(isolate_, data, size, this);
    deserializer_ = &deserializer;
    if (deserializer.ReadHeader(context_).IsNothing()) return {};
    return deserializer.ReadValue(context_);
  }

  void ThrowDataCloneError(Local<String> message) override {
    Local<Value> argument = message;
    refuse_->Call(context_, Undefined(isolate_), 1, &argument).IsEmpty();
  }

  void* ReallocateBufferMemory(void* old, size_t size, size_t* actual) override {
    *actual = size;
    return size > kMaxSerialized ? nullptr : realloc(old, size);
  }

  void FreeBufferMemory(void* buffer) override { free(buffer); }

#if V8_MAJOR_VERSION >= 12
  bool HasCustomHostObject(Isolate*) override { return true; }

  Maybe<bool> IsHostObject(Isolate*, Local<Object> object) override {
    HandleScope scope(isolate_);
    Local<Value> argument = object, copy;
    if (!copy_->Call(context_, Undefined(isolate_), 1, &argument).ToLocal(&copy)) return Nothing<bool>();
    if (copy->IsUndefined()) return Just(false);
    return SetAside(copy).IsJust() ? Just(true) : Nothing<bool>();
  }

  // V8 calls this straight after IsHostObject has said yes.
  Maybe<bool> WriteHostObject(Isolate*, Local<Object>) override {
    serializer_->WriteUint32(aside_->Length() - 1);
    return Just(true);
  }
#endif

  Maybe<uint32_t> GetSharedArrayBufferId(Isolate*, Local<SharedArrayBuffer> buffer) override {
    return SetAside(SharedArrayBuffer::New(isolate_, buffer->GetBackingStore()));
  }

  Maybe<uint32_t> GetWasmModuleTransferId(Isolate*, Local<WasmModuleObject> module) override {
    return SetAside(module);
  }

  MaybeLocal<Object> ReadHostObject(Isolate*) override {
    uint32_t index;
    return deserializer_->ReadUint32(&index) ? Take<Object>(index) : MaybeLocal<Object>();
  }

  MaybeLocal<SharedArrayBuffer> GetSharedArrayBufferFromId(Isolate*, uint32_t index) override {
    return Take<SharedArrayBuffer>(index);
  }

  MaybeLocal<WasmModuleObject> GetWasmModuleFromId(Isolate*, uint32_t index) override {
    return Take<WasmModuleObject>(index);
  }

 private:
  Maybe<uint32_t> SetAside(Local<Value> value) {
    uint32_t index = aside_->Length();
    return aside_->CreateDataProperty(context_, index, value).IsJust() ? Just(index) : Nothing<uint32_t>();
  }

  template <class T>
  MaybeLocal<T> Take(uint32_t index) {
    Local<Value> value;
    if (!aside_->Get(context_, index).ToLocal(&value)) return {};
    if (!value->IsObject()) return {};
    return value.As<T>();
  }

  Isolate* isolate_;
  Local<Context> context_;
  Local<Function> copy_, refuse_;
  Local<Array> aside_;
  ValueSerializer* serializer_ = nullptr;
  ValueDeserializer* deserializer_ = nullptr;
};

}  // namespace

void CloneValue(Info info) {
  if (!info[1]->IsFunction() || !info[2]->IsFunction()) return;
  Local<Value> copy;
  Cloner cloner(info.GetIsolate(), info[1].As<Function>(), info[2].As<Function>());
  if (cloner.Clone(info[0]).ToLocal(&copy)) info.GetReturnValue().Set(copy);
}

void DetachBuffer(Info info) {
  bool detachable = info[0]->IsArrayBuffer() && info[0].As<ArrayBuffer>()->IsDetachable();
  info.GetReturnValue().Set(detachable);
  if (!detachable) return;
#if V8_MAJOR_VERSION >= 11
  // WebAssembly's memory has a key, and this throws for it.
  info[0].As<ArrayBuffer>()->Detach(Local<Value>()).IsNothing();
#else
  info[0].As<ArrayBuffer>()->Detach();
#endif
}

}  // namespace ns
