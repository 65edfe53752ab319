// perfetto.cjs FOLDER: runs the web worker of Perfetto's UI on the requests on stdin, and prints its replies.
const fs = require("node:fs");
const path = require("node:path");

const read = (name) => fs.readFileSync(path.join(process.argv[2], path.basename(name)));
class XMLHttpRequest {
  open(_method, url) {
    this.response = new Uint8Array(read(url)).buffer;
  }
  send() {
    this.status = 200;
    this.onload?.();
  }
}
const self = { location: { href: "file:///engine_bundle.js" } };
const fetch = async (url) => new Response(read(url), { headers: { "Content-Type": "application/wasm" } });
const worker = { self, location: self.location, WorkerGlobalScope: class {}, XMLHttpRequest, fetch };
// Without `process`, it takes itself to be in a browser. What it logs must stay out of the replies.
Object.assign(worker, { process: undefined, console: new console.Console(process.stderr) });
new Function(...Object.keys(worker), read("engine_bundle.js").toString())(...Object.values(worker));

const port = { postMessage: (reply) => process.stdout.write(reply) };
self.onmessage({ data: port });
// It gives no sign of being ready, but until then there is nothing else to wait for.
process.once("beforeExit", () => port.onmessage({ data: new Uint8Array(fs.readFileSync(0)) }));
