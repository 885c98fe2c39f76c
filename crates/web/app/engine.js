// The engine in a worker, with one model. Ending the worker is the only way to stop a job, so the next request starts
// another, which opens the model again.

import { accepted } from "./served.js";

/**
 * @import { Selection } from "./selection.js"
 * @typedef {{ phase: string, done?: number, total?: number }} Progress
 * @typedef {{ topic: string, question: unknown, resolve(answer: any): void, reject(error: unknown): void }} Job
 */

/** A job that is no longer wanted may go on for this long, or as long as opening the model took. */
const LEAST_GRACE_MS = 500;

/** Each imports only the one before it. */
const WORKER_MODULES = ["remote.js", "folders.js", "worker.js"];

export class Cancelled extends Error {
  message = "Cancelled.";
}

/** @param {string} name */
async function fetchOwn(name) {
  const response = await fetch(name).catch(() => null);
  if (!response?.ok) throw new Error("opscope could not be loaded. Check the connection, and reload the page.");
  return response;
}

/** Holds the worker's modules in memory, so that starting one needs no network. */
async function loadWorker() {
  const texts = await Promise.all(WORKER_MODULES.map(async (name) => (await fetchOwn(`workers/${name}`)).text()));
  return texts.reduce((imported, text) => {
    const source = text.replace(/from "\.\/\w+\.js"/, `from "${imported}"`);
    return URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
  }, "");
}

async function loadModule() {
  // Not every server knows the type.
  const { body } = await fetchOwn("engine.wasm");
  return WebAssembly.compileStreaming(new Response(body, { headers: { "content-type": "application/wasm" } }));
}

const code = Promise.all([loadWorker(), loadModule()]);

export class Engine {
  /** @type {Worker | undefined} */ #worker;
  /** @type {Job[]} the first is under way */ #jobs = [];
  #openingMs = 0;
  #selection;
  #onProgress;

  /**
   * @param {(Selection & { revision: number }) | null} selection
   * @param {(progress: Progress | null) => void} onProgress is given nothing when all work is done
   */
  constructor(selection, onProgress) {
    this.#selection = selection;
    this.#onProgress = onProgress;
  }

  get isBusy() {
    return this.#jobs.length > 0;
  }

  async open() {
    const start = performance.now();
    const status = await this.#enqueue("open", this.#selection);
    this.#openingMs = performance.now() - start;
    return status;
  }

  /**
   * @param {string} topic
   * @param {unknown} [question]
   * @param {AbortSignal} [signal]
   * @returns {Promise<any>} parsed JSON, or bytes
   */
  ask(topic, question, signal) {
    if (!this.#worker && !this.#jobs.length) this.#reopen();
    return this.#enqueue(topic, question, signal);
  }

  /** @param {unknown} reason for all that was asked */
  stop(reason = new Cancelled()) {
    for (const job of this.#end()) job.reject(reason);
  }

  #end() {
    this.#worker?.terminate();
    this.#worker = undefined;
    if (this.#jobs.length) this.#onProgress(null);
    return this.#jobs.splice(0);
  }

  #reopen() {
    if (this.#selection) this.open().catch(() => {});
  }

  /** @type {Engine["ask"]} */
  #enqueue(topic, question, signal) {
    return new Promise((resolve, reject) => {
      const job = { topic, question, resolve, reject };
      signal?.addEventListener("abort", () => this.#abandon(job));
      if (this.#jobs.push(job) === 1) this.#run(job);
    });
  }

  /** @param {Job} job */
  #abandon(job) {
    job.reject(new Cancelled());
    if (this.#jobs.indexOf(job) > 0) this.#jobs.splice(this.#jobs.indexOf(job), 1);
    const restart = () => {
      if (this.#jobs[0] !== job) return;
      const waiting = this.#end().slice(1);
      for (const { topic, question, resolve, reject } of waiting) this.ask(topic, question).then(resolve, reject);
    };
    setTimeout(restart, Math.max(LEAST_GRACE_MS, this.#openingMs));
  }

  /** @param {Job} job */
  async #run(job) {
    this.#onProgress({ phase: job.topic === "open" ? "opening" : "working" });
    try {
      const [script, module] = await code;
      if (this.#jobs[0] !== job) return;
      this.#worker ??= this.#spawn(script);
      this.#worker.postMessage({ module, topic: job.topic, question: job.question });
    } catch (error) {
      this.stop(error);
    }
  }

  /** @param {string} script */
  #spawn(script) {
    const worker = new Worker(script, { type: "module" });
    worker.onerror = () => this.stop(new Error("This browser could not run opscope's engine."));
    worker.onmessage = ({ data: { progress, failure, answer } }) => {
      if (worker !== this.#worker) return;
      if (progress) this.#onProgress(progress);
      else if (answer) this.#finish(answer);
      else this.stop(new Error(failure));
    };
    return worker;
  }

  /** @param {{ body: ArrayBuffer, isJson: boolean }} answer */
  #finish({ body, isJson }) {
    const [job, next] = this.#jobs;
    try {
      job.resolve(isJson ? accepted(JSON.parse(new TextDecoder().decode(body))) : body);
    } catch (error) {
      if (job.topic === "open") return this.stop(error);
      job.reject(error);
    }
    this.#jobs.shift();
    if (next) this.#run(next);
    else this.#onProgress(null);
  }
}
