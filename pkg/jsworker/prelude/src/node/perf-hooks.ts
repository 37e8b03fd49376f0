import { Performance, performance, PerformanceEntry, PerformanceMark, PerformanceMeasure } from "../web/performance";
import { unsupported } from "./errors";

export default {
  performance,
  Performance,
  PerformanceEntry,
  PerformanceMark,
  PerformanceMeasure,
  constants: {},
  ...unsupported(
    "perf_hooks",
    "PerformanceObserver PerformanceObserverEntryList createHistogram monitorEventLoopDelay",
  ),
};
