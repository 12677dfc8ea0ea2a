// Unpacks what page.py packed, as `data`, and loads three.js, as `THREE`.
const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function warn(text) {
  Object.assign(byId("alert"), { textContent: text, hidden: !text });
}

warn(""); // of having no scripts

function inflate(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

// An array becomes one Float32Array for each step. It was stored as changes from step to step.
async function unpack(value) {
  if (value?.changes) {
    const changes = new Int16Array(await inflate(value.changes).arrayBuffer());
    const width = changes.length / value.steps;
    for (let i = width; i < changes.length; i++) changes[i] += changes[i - width];
    const numbers = Float32Array.from(changes, (count) => count * value.unit);
    return Array.from({ length: value.steps }, (_, t) => numbers.subarray(t * width, (t + 1) * width));
  }
  if (typeof value === "object") for (const key in value) value[key] = await unpack(value[key]);
  return value;
}

// In a notebook, the frame fits the page.
const framed = parent !== window;
document.documentElement.classList.toggle("framed", framed);
new ResizeObserver(() => {
  if (frameElement && document.body.offsetHeight) frameElement.style.height = `${document.body.offsetHeight}px`;
}).observe(document.body);

// A hidden copy does no work until it is shown.
await new Promise((shown) => new ResizeObserver(() => innerWidth && shown()).observe(document.documentElement));
const data = await unpack(packed);
const { look, shape } = data;
// As an element and not by eval, which a content policy may forbid.
document.head.append(Object.assign(document.createElement("script"), { text: await inflate(data.three).text() }));

// Calls `frame(seconds)` while the page is in sight. Out of sight it leaves the processor alone.
function animate(frame) {
  let before = null, visible = true;
  new IntersectionObserver((seen) => (visible = seen.at(-1).isIntersecting)).observe(document.body);
  requestAnimationFrame(function next(now) {
    if (visible) frame(Math.min(now - (before ?? now), 1000) / 1000);
    before = now;
    requestAnimationFrame(next);
  });
}
