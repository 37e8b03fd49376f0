//go:build v8

// Values on their way between JavaScript and Go.
#include <cstring>

#include "state.h"

using namespace v8;

namespace ns {

Local<String> Text(Isolate* isolate, const char* text) { return String::NewFromUtf8(isolate, text).ToLocalChecked(); }

std::string Utf8(Isolate* isolate, Local<Value> value) {
  String::Utf8Value text(isolate, value);
  return *text ? std::string(*text, text.length()) : "a value that cannot be printed";
}

static size_t WriteUtf8(Isolate* isolate, Local<String> text, std::string* out) {
  // Guessing high saves a pass over a short string.
  bool brief = text->Length() <= 4096;
#if V8_MAJOR_VERSION >= 13
  size_t room = brief ? 3 * text->Length() : text->Utf8LengthV2(isolate);
  if (out->size() < room) out->resize(room);
  return text->WriteUtf8V2(isolate, out->data(), room, String::WriteFlags::kReplaceInvalidUtf8);
#else
  size_t room = brief ? 3 * text->Length() : text->Utf8Length(isolate);
  if (out->size() < room) out->resize(room);
  int options = String::NO_NULL_TERMINATION | String::REPLACE_INVALID_UTF8;
  return text->WriteUtf8(isolate, out->data(), room, nullptr, options);
#endif
}

static ns_value Span(ns_kind kind, const void* data, size_t size) {
  return {kind, 0, reinterpret_cast<uintptr_t>(data), size};
}

// It runs no JavaScript, so no earlier argument can be detached meanwhile.
void FromJS(Isolate* isolate, Local<Value> value, std::string* scratch, ns_value* out) {
  if (value->IsString()) {
    size_t size = WriteUtf8(isolate, value.As<String>(), scratch);
    *out = Span(NS_STRING, scratch->data(), size);
  } else if (value->IsNumber()) {
    *out = {NS_NUMBER, value.As<Number>()->Value(), 0, 0};
  } else if (value->IsBoolean()) {
    *out = {NS_BOOL, value->IsTrue() ? 1.0 : 0.0, 0, 0};
  } else if (value->IsArrayBufferView()) {
    auto view = value.As<ArrayBufferView>();
    size_t size = view->ByteLength();
    if (view->HasBuffer()) {
      *out = Span(NS_BYTES, static_cast<char*>(view->Buffer()->Data()) + view->ByteOffset(), size);
    } else {
      if (scratch->size() < size) scratch->resize(size);
      *out = Span(NS_BYTES, scratch->data(), view->CopyContents(scratch->data(), size));
    }
  } else if (value->IsArrayBuffer()) {
    *out = Span(NS_BYTES, value.As<ArrayBuffer>()->Data(), value.As<ArrayBuffer>()->ByteLength());
  } else if (value->IsSharedArrayBuffer()) {
    *out = Span(NS_BYTES, value.As<SharedArrayBuffer>()->Data(), value.As<SharedArrayBuffer>()->ByteLength());
  } else {
    *out = {value->IsNull() ? NS_NULL : NS_UNDEFINED, 0, 0, 0};
  }
}

static MaybeLocal<Value> ThrowRangeError(Isolate* isolate, const char* message) {
  isolate->ThrowException(Exception::RangeError(Text(isolate, message)));
  return {};
}

static MaybeLocal<Value> NewBytes(State* state, const char* data, size_t size) {
  if (!state->allocator.Fits(size)) state->isolate->LowMemoryNotification();
  if (!state->allocator.Fits(size)) return ThrowRangeError(state->isolate, "Array buffer allocation failed");
#if V8_MAJOR_VERSION >= 13
  auto buffer = ArrayBuffer::New(state->isolate, size, BackingStoreInitializationMode::kUninitialized);
#else
  auto buffer = ArrayBuffer::New(state->isolate, size);
#endif
  if (size) memcpy(buffer->Data(), data, size);
  return Uint8Array::New(buffer, 0, size);
}

MaybeLocal<Value> ToJS(State* state, const ns_value& value) {
  Isolate* isolate = state->isolate;
  auto data = reinterpret_cast<const char*>(value.data);
  switch (value.kind) {
    case NS_UNDEFINED: return Undefined(isolate);
    case NS_NULL: return Null(isolate);
    case NS_BOOL: return Boolean::New(isolate, value.number != 0);
    case NS_NUMBER: return Number::New(isolate, value.number);
    case NS_BYTES: return NewBytes(state, data, value.size);
  }
  Local<String> text;
  if (value.size > size_t(String::kMaxLength)) return ThrowRangeError(isolate, "Invalid string length");
  if (!String::NewFromUtf8(isolate, data, NewStringType::kNormal, value.size).ToLocal(&text)) {
    return ThrowRangeError(isolate, "Invalid string length");
  }
  Local<Value> json = text;
  if (value.kind == NS_JSON) return JSON::Parse(isolate->GetCurrentContext(), text);
  if (value.kind == NS_ERROR && !state->hooks[kMakeError].IsEmpty()) return CallHook(state, kMakeError, 1, &json);
  return text;
}

MaybeLocal<Value> CallHook(State* state, Hook hook, int count, Local<Value>* args) {
  Isolate* isolate = state->isolate;
  return state->hooks[hook].Get(isolate)->Call(isolate->GetCurrentContext(), Undefined(isolate), count, args);
}

void SetResult(State* state, std::string text) {
  state->text = std::move(text);
  state->result = Span(NS_BYTES, state->text.data(), state->text.size());
}

}  // namespace ns
