// The guard has a stub resolver and a recording dialer: see internal/js/webtest/guard_test.go.
import { equal, next, rejects, test } from "./harness.js";

for (const url of input.blocked ?? []) {
  test(`${url} is blocked`, async () => {
    equal((await rejects(fetch(url), "TypeError", /requires net access/i)).code, "EACCES");
    equal(/requires net access|got 302/i.test((await next(new WebSocket(url), "error")).message), true);
  });
}

if (input.limited) {
  test("each redirect counts toward the limit on calls", async () => {
    await rejects(
      fetch(input.limited),
      "TypeError",
      /^\[thunder\] egress rate limit exceeded for execution '\d+' \(3\/2\) kind='fetch'/,
    );
    equal((await next(new WebSocket(input.limited), "error")).error.code, "ERR_EGRESS_LIMIT");
  });
}
