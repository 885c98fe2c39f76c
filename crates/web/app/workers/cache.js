// The service worker, which keeps the app's own files for visits without a network. It never keeps a user's model.
// scripts/build-web defines BUILD in front of it.

/** @type {{ version: string, files: string[] }} */
const build = /** @type {any} */ (globalThis).BUILD;
const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const { scope } = worker.registration;
const cacheName = `opscope ${scope} ${build.version}`;
const own = new Set(build.files.map((file) => scope + file));

worker.addEventListener("install", (event) => {
  const requests = [...own].map((url) => new Request(url, { cache: "no-cache" }));
  event.waitUntil(caches.open(cacheName).then((cache) => cache.addAll(requests).then(() => worker.skipWaiting())));
});

worker.addEventListener("activate", (event) => event.waitUntil(takeOver()));

async function takeOver() {
  const outdated = (await caches.keys()).filter((name) => name.startsWith(`opscope ${scope} `) && name !== cacheName);
  await Promise.all(outdated.map((name) => caches.delete(name)));
  await worker.clients.claim();
}

worker.addEventListener("fetch", (event) => {
  const [address] = event.request.url.split(/[?#]/);
  const url = address === scope ? `${scope}index.html` : address;
  if (own.has(url)) event.respondWith(caches.match(url, { cacheName }).then((kept) => kept ?? fetch(event.request)));
});
