// The C face of V8: all that Go can call. Policy stays in Go and in the prelude.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The same as op.Kind, and one more, with which an op stops the code that called it.
enum ns_kind { NS_UNDEFINED, NS_NULL, NS_BOOL, NS_NUMBER, NS_STRING, NS_BYTES, NS_JSON, NS_ERROR, NS_HALT };

// data is an address, as a number, because it may be of Go memory that Go keeps alive.
typedef struct {
  int32_t kind;
  double number;
  uintptr_t data;
  size_t size;
} ns_value;

enum { NS_MAX_ARGS = 13, NS_EVENT_ARGS = 3 };
enum ns_outcome { NS_DONE, NS_THREW, NS_TERMINATED, NS_HEAP_LIMIT };

// The part of an isolate that Go reads and writes.
typedef struct {
  ns_value event[NS_EVENT_ARGS];
  ns_value args[NS_MAX_ARGS];
  ns_value result;  // of an op; or after NS_THREW, the exception as text
  int64_t cpu_nanos;  // of the last event
} ns_isolate;

void ns_init(const char* flags);
const char* ns_version(void);

// Runs boot(native, profile) in a context for each profile, and leaves the snapshot or the error in result.
bool ns_snapshot(ns_isolate* builder, const char* boot, const char** profiles, int count);
ns_isolate* ns_allocate(uintptr_t owner);
enum ns_outcome ns_restore(ns_isolate*, const char* snapshot, int size, int profile, size_t heap_bytes);
void ns_free(ns_isolate*);

// Calls the prelude's dispatch, and then runs microtasks until none is left.
enum ns_outcome ns_dispatch(ns_isolate*, int kind, uint32_t task);
// Compiles the unit with the name and source in event, and leaves its code cache in result.
enum ns_outcome ns_code_cache(ns_isolate*);
size_t ns_heap_bytes(ns_isolate*);

// These may be called from any thread while an event runs.
void ns_terminate(ns_isolate*);
int64_t ns_event_cpu(ns_isolate*);
uint32_t ns_sample_task(ns_isolate*);

#ifdef __cplusplus
}
#endif
