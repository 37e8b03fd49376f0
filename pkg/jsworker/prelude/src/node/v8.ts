// node:v8. It tells the heap's limit, and not what is in use.
import { settings } from "../core/program";
import { unsupported } from "./errors";

const UNMEASURED = `total_heap_size total_heap_size_executable total_physical_size total_available_size
  used_heap_size malloced_memory peak_malloced_memory does_zap_garbage number_of_native_contexts
  number_of_detached_contexts external_memory`;

export default {
  getHeapStatistics: (): object => ({
    ...Object.fromEntries(UNMEASURED.split(/\s+/).map((name) => [name, 0])),
    heap_size_limit: settings().limits.heapMiB * 2 ** 20,
  }),
  getHeapSpaceStatistics: (): object[] => [],
  cachedDataVersionTag: (): number => 0,
  ...unsupported("v8", "Deserializer Serializer deserialize serialize", "use structuredClone or JSON"),
  ...unsupported("v8", "getHeapCodeStatistics getHeapSnapshot setFlagsFromString writeHeapSnapshot"),
};
