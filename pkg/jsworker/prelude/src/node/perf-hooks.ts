import { Performance, performance } from "../web/performance";
import { PerformanceEntry, PerformanceMark, PerformanceMeasure } from "../web/performance-entries";
import { PerformanceObserver, PerformanceObserverEntryList } from "../web/performance-observer";
import { PerformanceResourceTiming } from "../web/resource-timing";
import { unsupported } from "./errors";

export default {
  performance,
  Performance,
  PerformanceEntry,
  PerformanceMark,
  PerformanceMeasure,
  PerformanceObserver,
  PerformanceObserverEntryList,
  PerformanceResourceTiming,
  constants: {},
  ...unsupported("perf_hooks", "createHistogram eventLoopUtilization monitorEventLoopDelay timerify"),
};
