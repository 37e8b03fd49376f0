// Runs one invocation of a workflow: from the top, through its journal, and on until it ends or suspends.
import { evaluateEntry } from "../core/program";
import { taskStream } from "../core/stream";
import { blamedTask, type Task } from "../core/task";
import { interceptUncaught, watchLateHandlers } from "../core/uncaught";
import { resetConsole } from "../workflow/api";
import { setClock } from "../workflow/clock";
import { isGranted, onMissingGrant } from "../workflow/grant";
import { Host, type Start } from "../workflow/host";
import { cleanRealm, finishGlobals } from "../workflow/realm";
import { noteHandler } from "../workflow/rejections";
import { validate } from "../workflow/schema";
import { currentScope, setWorkflowScope } from "../workflow/scope";
import { asJson, messageOf } from "../workflow/values";
import { Workflow } from "../workflow/workflow";

interface Definition {
  schema?: unknown;
  main?: (input: unknown) => unknown;
}

export async function prepare(): Promise<void> {
  finishGlobals();
  watchLateHandlers(noteHandler);
  interceptUncaught((error, promise) => {
    if (!blamedTask().ended) currentScope()?.uncaught(error, promise);
    return true;
  });
}

/** An isolate takes one run at a time, and each evaluates the module afresh. */
export function start(task: Task): void {
  if (!cleanRealm()) return task.fail("an earlier run changed the global object for good");
  resetConsole();
  task.defer(() => setWorkflowScope(undefined));
  task.pauseWallClock(true); // only a step's own timeout bounds what a workflow waits for
  begin(task).catch((error: unknown) => task.fail(messageOf(error)));
}

/** Gets only what the interceptor itself threw. */
export function uncaught(error: unknown, task: Task): void {
  task.fail(messageOf(error));
}

async function begin(task: Task): Promise<void> {
  const settings = JSON.parse((await taskStream(task).readText()) as string) as Start;
  const host = new Host(task, settings);
  onMissingGrant(() => host.stopForGrant());
  const workflow = new Workflow(host, settings, isGranted());
  setClock(settings.now);
  setWorkflowScope(workflow);
  await invoke(workflow, host, settings).catch((error: unknown) => workflow.fail(error));
}

const SHAPES = "export default { schema, main }, or what defineWorkflow returns";

/** A module that exports nothing is a script, whose top level is the whole workflow. */
function definitionIn(namespace: Record<string, unknown>): Definition {
  if (!("default" in namespace)) {
    const names = Object.keys(namespace).filter((name) => name !== "tests");
    if (names.length === 0 || typeof namespace.main === "function") return namespace;
    throw new TypeError(`the module exports ${names.join(", ")} but no workflow; ${SHAPES}`);
  }
  const exported = namespace.default as Definition | undefined;
  if (typeof exported === "function") return { schema: namespace.schema, main: exported };
  if (typeof exported?.main === "function") return exported;
  throw new TypeError(`the default export is not a workflow; ${SHAPES}`);
}

async function invoke(run: Workflow, host: Host, settings: Start): Promise<void> {
  const { namespace } = await evaluateEntry();
  const definition = definitionIn(namespace);
  const { schema } = definition;
  if (settings.describe) return run.complete(asJson({ schema, tests: namespace.tests }, "the schema or the tests"));
  const isTest = settings.skipSleeps; // which may only assert
  if (!definition.main && host.length === 0 && !isTest) {
    throw new TypeError(`the module exports no workflow, and its top level does nothing; ${SHAPES}`);
  }
  let { input } = settings;
  if (!settings.inputIsValid) {
    try {
      if (schema !== undefined) input = asJson(validate(schema, input), "the input") ?? null;
      else if (input === undefined) input = {};
    } catch (error) {
      return run.fail(error, "invalid-input");
    }
    host.acceptInput(input);
  }
  run.complete(asJson(await definition.main?.(input), "the workflow's result"));
}
