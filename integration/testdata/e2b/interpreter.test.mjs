import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { NotFoundError, Sandbox, TimeoutError } from "@e2b/code-interpreter";
import { request } from "./data-plane.mjs";
import { call, run } from "./operator.mjs";

/** Gives a sandbox, and functions that run code in a language. `value` and `printed` want it to succeed. */
async function create(t, language, options) {
  const sandbox = await Sandbox.create({ allowInternetAccess: false, ...options });
  t.after(() => sandbox.kill());
  // After a refusal the SDK leaves its timer for the request running, which would keep this process.
  const execute = (code, more) =>
    sandbox.runCode(code, { language: more?.context ? undefined : language, requestTimeoutMs: 0, ...more });
  const succeed = async (code, more) => {
    const execution = await execute(code, more);
    assert.equal(execution.error, undefined);
    return execution;
  };
  const value = async (code, more) => (await succeed(code, more)).text;
  const printed = async (code, more) => (await succeed(code, more)).logs.stdout.join("");
  const interrupt = (code) => assert.rejects(execute(code, { timeoutMs: 1500 }), TimeoutError);
  return { sandbox, execute, value, printed, interrupt };
}

describe("the code interpreter", { concurrency: 3 }, () => {
  test("Python keeps its state, streams its output and explains its errors", async (t) => {
    const { sandbox, execute, value, printed, interrupt } = await create(t, undefined, { envs: { A: "sandbox" } });
    await Promise.all([value("x = 1"), value("y = 2")]); // both first, and in one kernel
    const third = await execute("x + y");
    assert.deepEqual([third.text, third.executionCount], ["3", 3]);
    assert.equal(await value("import os, getpass; getpass.getuser() + os.getcwd()"), "user/home/user");
    assert.equal(await value("import asyncio; await asyncio.sleep(0); 'é'"), "é");
    assert.equal(await printed("os.system('echo child');"), "child\n");
    assert.match(await printed("!echo shell"), /^shell/);
    assert.equal((await printed("for i in range(3000): print(i, flush=True)")).split("\n").length, 3001);
    assert.deepEqual((await execute("import sys; print('no', file=sys.stderr)")).logs.stderr, ["no\n"]);

    const waits = "import time\nprint('waiting')\nwhile not os.path.exists('go'): time.sleep(0.02)";
    await value(waits, { onStdout: () => sandbox.files.write("go", "") });

    const variables = "os.getenv('A') + ' ' + str(os.getenv('B'))";
    assert.equal(await value(variables, { envs: { A: "run", B: "it's\n" } }), "run it's\\n");
    assert.equal(await value(variables), "sandbox None");

    const { error } = await execute("def f():\n  return 1 / 0\nf()");
    assert.deepEqual([error.name, error.value], ["ZeroDivisionError", "division by zero"]);
    assert.match(error.traceback, /return 1 \/ 0/);
    assert.ok((await execute("input()")).error);

    await interrupt("while True: pass");
    await interrupt("await asyncio.sleep(600)");
    await sandbox.pause();
    await sandbox.connect();
    assert.equal(await value("x"), "1");
    assert.deepEqual(await sandbox.commands.list(), []);
  });

  test("what pip installs can be imported by a kernel that already runs", async (t) => {
    const { sandbox, value } = await create(t);
    assert.equal(await value("1"), "1");
    await sandbox.files.write([
      { path: "wheel/late.py", data: "answer = 42" },
      { path: "wheel/late-1.dist-info/METADATA", data: "Metadata-Version: 2.1\nName: late\nVersion: 1\n" },
      { path: "wheel/late-1.dist-info/WHEEL", data: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n" },
      { path: "wheel/late-1.dist-info/RECORD", data: "" },
    ]);
    const wheel = "/tmp/late-1-py3-none-any.whl";
    await run(sandbox, `python3 -m zipfile -c ${wheel} wheel/* && python3 -m pip install --no-index ${wheel}`);
    assert.equal(await value("import late; late.answer"), "42");
  });

  test("figures, tables and other rich results", async (t) => {
    const { execute, value } = await create(t);
    const [figure] = (await execute("import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()")).results;
    assert.equal(Buffer.from(figure.png, "base64").toString("latin1", 1, 4), "PNG");
    assert.equal(figure.isMainResult, false);
    const [table] = (await execute("import pandas\npandas.DataFrame({'a': [1, 2], 'b': [0.5, None]})")).results;
    assert.match(table.html, /<table/);
    assert.deepEqual(table.data, { a: [1, 2], b: [0.5, null] });
    assert.deepEqual((await execute("{'a': [1]}")).results[0].json, { a: [1] });
    assert.equal(await value("[float('nan')]"), "[nan]");
    const [markdown] = (await execute("from IPython.display import *\nMarkdown('# hi')")).results;
    assert.equal(markdown.markdown, "# hi");
    const huge = await execute("display(HTML('x' * (17 << 20))); 1");
    assert.match(huge.logs.stderr.join(""), /over the limit of 16 MiB/);
    assert.equal(huge.text, "1");
  });

  test("a figure comes with what it plots, whole or not at all", async (t) => {
    const { execute, value } = await create(t);
    await value("import datetime, math, matplotlib.pyplot as plt, pandas");
    const chartOf = async (code) => (await execute(`${code}\nplt.show()`)).results[0].chart;
    const line = await chartOf("plt.plot(['a', 'b', 'c'], [4, math.nan, 6], label='rain'); plt.ylabel('depth (mm)')");
    assert.deepEqual([line.type, line.x_scale, line.y_label, line.y_unit], ["line", "categorical", "depth (mm)", "mm"]);
    assert.equal(JSON.stringify(line.elements), '[{"label":"rain","points":[["a",4],["c",6]]}]');
    const dots = await chartOf("plt.scatter([datetime.date(2020, 1, 2)], [3]); plt.title('é')");
    assert.deepEqual([dots.type, dots.title], ["scatter", "é"]);
    assert.deepEqual(dots.elements[0].points, [["2020-01-02T00:00:00+00:00", 3]]);
    const bars = await chartOf("pandas.DataFrame({'p': [1, -2], 'q': [3, 4]}, index=['x', 'y']).plot.barh()");
    assert.equal(bars.elements.map((bar) => bar.group + bar.label + bar.value).join(), "px1,py-2,qx3,qy4");

    const { type, elements } = await chartOf(
      "_, (pie, box, mixed) = plt.subplots(1, 3)\n" +
        "pie.pie([1, 3], labels=['a', 'b']); box.boxplot([1, 2, 3]); mixed.bar([1], [1]); mixed.plot([1, 2])",
    );
    assert.deepEqual([type, ...elements.map((chart) => chart.type)], ["superchart", "pie", "unknown", "unknown"]);
    assert.deepEqual(elements[0].elements[1], { label: "b", angle: 270, radius: 1 });

    const ticked = await chartOf("plt.bar([1, 1.25], [4, 5], width=0.1); plt.xticks([1, 2])");
    assert.equal(ticked.elements.map((bar) => bar.label).join(), "1,1.25");
    const doubtful = await chartOf(
      "_, (stacked, floating, inset, hidden) = plt.subplots(1, 4)\n" +
        "stacked.bar('a', 2); stacked.bar('a', 1, bottom=2); floating.barh('a', 2, left=5)\n" +
        "inset.plot([1]); inset.inset_axes([0, 0, 0.5, 0.5]).plot([2]); hidden.plot([1], visible=False)",
    );
    assert.equal(doubtful.elements.map((chart) => chart.type).join(), "bar,unknown,unknown,unknown");
  });

  test("JavaScript keeps its declarations, awaits and imports", async (t) => {
    const { sandbox, execute, value, printed, interrupt } = await create(t, "javascript");
    await value("const a = await Promise.resolve(1); let b = 2; class C {}; function f() { return a + b }");
    assert.equal(await value("f() + new C().constructor.name"), "3C");
    assert.equal(await value("const a = 5; a"), "5");
    assert.equal(await value("new Promise((resolve) => setTimeout(resolve, 1, 10n))"), "10n");
    assert.deepEqual((await execute("({ a: [1] })")).results[0].json, { a: [1] });
    await sandbox.files.write("seven.mjs", "export default 7");
    await value("import seven from './seven.mjs'\nimport {\n  join as j } from 'node:path';\nexport const e = 1");
    assert.equal(await value("j('a', String(seven + e))"), "a/8");
    assert.equal(await value("(await import('./seven.mjs')).default"), "7");
    assert.equal(await value("// import a from 'b'\n`\nimport c from 'd'`"), "\nimport c from 'd'");
    const child = "void require('child_process').execSync('echo child', { stdio: 'inherit' })";
    assert.equal(await printed(`console.log('own'); ${child}`), "own\nchild\n");
    assert.equal((await printed("for (let i = 0; i < 3e4; i++) console.log('x'.repeat(99))")).length, 3e6);
    assert.equal(await value("process.env.B", { envs: { B: "run" } }), "run");
    assert.equal(await value("process.env.B"), undefined);

    const { error } = await execute("function g() {\n  throw new RangeError('far')\n}\ng()");
    assert.deepEqual([error.name, error.value], ["RangeError", "far"]);
    assert.match(error.traceback, /at g \(<run-\d+>:2:/);
    assert.equal((await execute("let let")).error.name, "SyntaxError");
    await value("Promise.reject(new Error('unheard')); await new Promise((resolve) => setTimeout(resolve, 1))");

    await interrupt("for (;;);");
    await interrupt("await new Promise((resolve) => setTimeout(resolve, 1)); for (;;);");
    await interrupt("for (;;) { console.log('tick'); await new Promise((resolve) => setTimeout(resolve, 10)) }");
    await interrupt("for (;;) console.log('flood')");
    assert.equal(await printed("await new Promise((resolve) => setTimeout(resolve, 50)); console.log(b)"), "2\n");
  });

  test("bash keeps its variables and its folder", async (t) => {
    const { execute, printed, interrupt } = await create(t, "bash");
    await printed("declare x=1; f() { echo $x$B $PWD; }; cd /tmp");
    assert.equal(await printed("f", { envs: { B: "run" } }), "1run /tmp\n");
    assert.equal((await execute("(exit 3)")).error.value, "3");
    await interrupt("g() { sleep 600; x=2; }; g; x=3");
    await interrupt("while :; do :; done");
    assert.equal(await printed("f"), "1 /tmp\n");
  });

  test("contexts are made, listed, restarted and removed", async (t) => {
    const { sandbox, execute, value } = await create(t);
    const context = await sandbox.createCodeContext({ cwd: "/tmp" });
    assert.deepEqual([context.language, context.cwd], ["python", "/tmp"]);
    assert.equal(await value("import os; x = 1; os.getcwd()", { context }), "/tmp");
    assert.equal((await execute("x")).error.name, "NameError");
    const [python, javascript, ...made] = await sandbox.listCodeContexts();
    assert.deepEqual([python.language, javascript.language, made], ["python", "javascript", [context]]);
    await sandbox.restartCodeContext(context);
    assert.equal((await execute("x", { context })).error.name, "NameError");
    await sandbox.removeCodeContext(context);
    assert.equal((await sandbox.listCodeContexts()).length, 2);
    await assert.rejects(execute("1", { context }), NotFoundError);
    await assert.rejects(sandbox.restartCodeContext(context), NotFoundError);
    await assert.rejects(sandbox.removeCodeContext(context), NotFoundError);
    await assert.rejects(execute("1", { language: "r" }), /400.*is not offered/);
    await assert.rejects(execute("1", { envs: { "A=B": "" } }), /400.*equals sign/);
    await assert.rejects(sandbox.createCodeContext({ cwd: "/missing" }), /400.*missing/);
    await run(sandbox, "sudo mv /usr/lib/python3/dist-packages/ipykernel/__init__.py /tmp; sudo rm /usr/bin/node");
    await assert.rejects(sandbox.createCodeContext(), /400.*as it started.*ipykernel/);
    await assert.rejects(sandbox.createCodeContext({ language: "js" }), /400.*needs node/);
    assert.equal((await sandbox.listCodeContexts()).length, 2);
  });

  test("a kernel that dies says why, and is replaced", async (t) => {
    const { sandbox, execute, value, interrupt } = await create(t);
    await call("PATCH", `/sandboxes/${sandbox.sandboxId}/limits`, { memoryBytes: 256 << 20 });
    assert.equal(await run(sandbox, "cat /sys/fs/cgroup/memory.max"), String(256 << 20));
    const { error } = await execute("held = [b'x' * (10 << 20) for _ in range(40)]");
    assert.equal(error.name, "KernelDied");
    assert.match(error.value, /ran out of memory/);
    assert.equal(await value("1 + 1"), "2");

    const js = { language: "javascript" };
    assert.match((await execute("process.exit(3)", js)).error.value, /ended with status 3/);
    const supervisor = await value("process.ppid", js);
    await run(sandbox, `kill -9 ${supervisor}; while kill -0 ${supervisor} 2>/dev/null; do sleep 0.02; done`);
    const afterwards = await execute("2", js);
    assert.equal(afterwards.text, "2");
    assert.match(afterwards.logs.stderr.join(""), /has lost its state/);

    await interrupt("import signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(600)");
    assert.match((await execute("1")).error.value, /did not stop when it was interrupted/);
    assert.equal(await value("3"), "3");
  });

  test("a run fails when its sandbox is killed, and a kernel's own port runs nothing", async (t) => {
    const { sandbox, execute, value } = await create(t, "javascript");
    await value("0");
    const port = await run(sandbox, "ss -Hltn | awk '{ print $4 }' | cut -d: -f2");
    const body = `\n${JSON.stringify({ code: "globalThis.reached = true" })}\n`;
    const answer = await request(sandbox, "/", { method: "POST", body, headers: { "E2b-Sandbox-Port": port } });
    assert.equal(answer.status, 502);
    assert.equal(await value("globalThis.reached"), undefined);
    const running = execute("console.log(1); await new Promise(() => {})", { onStdout: () => sandbox.kill() });
    await assert.rejects(running, /sandbox was killed/);
  });
});
