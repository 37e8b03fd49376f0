// Runs one invocation of a workflow: from the top, through its journal, and on until it ends or suspends.
import { importEntry } from "../core/program";
import { taskStream } from "../core/stream";
import type { Task } from "../core/task";
import { setClock } from "../workflow/clock";
import { Host, type Start } from "../workflow/host";
import { validate } from "../workflow/schema";
import { setWorkflowScope } from "../workflow/scope";
import { asJson, messageOf } from "../workflow/values";
import { Workflow } from "../workflow/workflow";

interface Definition {
  schema?: unknown;
  main?: (input: unknown) => unknown;
}

let workflow: Workflow | undefined;

export function start(task: Task): void {
  task.pauseWallClock(true); // all that a workflow can wait for is a sleep, a human or its store
  begin(task).catch((error: unknown) => task.fail(messageOf(error)));
}

export function uncaught(error: unknown): void {
  workflow?.fail(error);
}

async function begin(task: Task): Promise<void> {
  const settings = JSON.parse((await taskStream(task).readText()) as string) as Start;
  const host = new Host(task, settings);
  setClock(settings.now);
  setWorkflowScope((workflow = new Workflow(host, settings)));
  await invoke(workflow, host, settings).catch(uncaught);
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
  const { namespace } = await importEntry();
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
