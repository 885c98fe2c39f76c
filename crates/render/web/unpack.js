// Starts the offline page. Its modules come gzipped, and load through an import map of `data:` addresses.
// This is a classic script, since an import map must come before any module.

(async () => {
  const packed = Uint8Array.from(atob(document.currentScript?.dataset.modules ?? ""), (byte) => byte.charCodeAt(0));
  /** @type {[string, string][]} */
  const modules = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  // A module at such an address has no folder, so its neighbours are found by bare names.
  const imports = modules.map(([name, source]) => {
    const code = encodeURIComponent(source.replaceAll('from "./', 'from "opscope/'));
    return [`opscope/${name}`, `data:text/javascript,${code}`];
  });
  const scripts = {
    importmap: JSON.stringify({ imports: Object.fromEntries(imports) }),
    module: 'import "opscope/main.js";',
  };
  for (const [type, text] of Object.entries(scripts)) {
    document.head.append(Object.assign(document.createElement("script"), { type, text }));
  }
})();
