// Runs the engine, and answers its calls for files. See `src/host.rs` for the other side.

import { Chosen, Missing, reach, Waiting } from "./folders.js";

/**
 * @import { Folder, Task } from "./folders.js"
 * @typedef {{ memory: WebAssembly.Memory, start(): void, ask(length: number): void }} Exports
 */

const OUT_OF_MEMORY = "The browser ran out of memory. The installed opscope can use all that the machine has.";
const TOO_DEEP = "The model is nested too deeply for the browser. The installed opscope has more room.";
const REPORT_INTERVAL_MS = 100;

const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];
/** @type {Folder[]} */ const folders = [];
/** @type {Exports} */ let engine;
/** @type {Uint8Array} what the engine is about to take */ let held;
/** @type {any} */ let answer;
let panic = "";
let lastReport = 0;

/** @type {Task} */
const task = {
  fetches: null,
  report(name, done, total) {
    if (performance.now() - lastReport < REPORT_INTERVAL_MS) return;
    lastReport = performance.now();
    postMessage({ progress: { phase: `reading ${name}`, done, total } });
  },
};

/** @type {Record<string, (call: any) => unknown>} */
const CALLS = {
  size: ({ folder, name }) => folders[folder].size(name),
  list: ({ folder }) => folders[folder].paths(),
  read: ({ folder, name, range }) => folders[folder].read(name, range.start, range.end),
  expect: ({ folder, name, ranges }) => folders[folder].expect(name, ranges),
  proceed() {
    if (task.fetches?.size) throw new Waiting();
  },
  phase: ({ name }) => postMessage({ progress: { phase: name } }),
  panic({ message }) {
    panic = message;
  },
};

/**
 * Addresses above 2 GiB come as negative numbers.
 * @param {number} address
 * @param {number} length
 */
function memoryAt(address, length) {
  return new Uint8Array(engine.memory.buffer, address >>> 0, length >>> 0);
}

const host = {
  /** @type {(address: number, length: number) => number} */
  call(address, length) {
    const call = JSON.parse(decoder.decode(memoryAt(address, length)));
    try {
      const reply = CALLS[call.call](call);
      held = reply instanceof ArrayBuffer ? new Uint8Array(reply) : encoder.encode(JSON.stringify(reply));
      return held.length;
    } catch (error) {
      held = encoder.encode(error instanceof Missing ? "" : /** @type {Error} */ (error).message);
      return ~held.length;
    }
  },
  take: (/** @type {number} */ address) => memoryAt(address, held.length).set(held),
  /** @type {(address: number, length: number, isJson: number) => void} */
  answer(address, length, isJson) {
    const body = memoryAt(address, length).slice().buffer;
    answer = { body, isJson: Boolean(isJson) };
  },
};

/**
 * @param {string} topic
 * @param {unknown} question
 * @returns {{ body: ArrayBuffer, isJson: boolean }}
 */
function ask(topic, question) {
  held = encoder.encode(`${topic} ${JSON.stringify(question)}`);
  engine.ask(held.length);
  return answer;
}

/**
 * The engine cannot wait. So it reads as far as it gets, all that it lacked is fetched at once, and it starts again.
 * @param {Record<string, any>} selection
 */
async function open(selection) {
  const question = { ...selection };
  for (const role of ["model", "newer", "data", "values"].filter((role) => selection[role])) {
    const item = selection[role];
    const [folder, name] = item.files ? [new Chosen(item.files, task), item.name] : await reach(item, task);
    question[role] = {
      folder: folders.push(folder) - 1,
      isRemote: !item.files,
      name,
      title: item.title,
      entry: item.entry,
    };
  }
  for (;;) {
    task.fetches = new Map();
    const answer = ask("open", question);
    const fetches = [...task.fetches.values()];
    task.fetches = null;
    if (!fetches.length) {
      for (const folder of folders) folder.assertFound();
      return answer;
    }
    await Promise.all(fetches.map((fetch) => fetch()));
  }
}

/** @param {WebAssembly.Module} module */
async function instantiate(module) {
  /** @type {WebAssembly.Imports} */ const imports = { host };
  // The zip library links wasm-bindgen for the random numbers of encryption, which nothing calls.
  for (const { module: from, name } of WebAssembly.Module.imports(module).filter((it) => it.module !== "host")) {
    imports[from] ??= {};
    imports[from][name] = () => {
      throw new WebAssembly.RuntimeError(`${name} is not provided`);
    };
  }
  return /** @type {Exports} */ ((await WebAssembly.instantiate(module, imports)).exports);
}

/** @param {unknown} error */
function explain(error) {
  const text = `${panic} ${error}`;
  if (/call stack|recursion/i.test(text)) return TOO_DEEP;
  // Rust aborts without a panic only when an allocation fails.
  const isAbort = error instanceof WebAssembly.RuntimeError && !panic && /unreachable/.test(text);
  if (isAbort || error instanceof RangeError || /capacity overflow|out of memory/i.test(text)) return OUT_OF_MEMORY;
  if (error instanceof WebAssembly.RuntimeError) return `opscope has a fault, and stopped: ${panic || error.message}`;
  return /** @type {Error} */ (error).message;
}

addEventListener("message", async ({ data: { module, topic, question } }) => {
  try {
    if (!engine) {
      engine = await instantiate(module);
      engine.start();
    }
    const answer = topic === "open" ? await open(question) : ask(topic, question);
    postMessage({ answer }, [answer.body]);
  } catch (error) {
    postMessage({ failure: explain(error) });
  }
});
