// The replay player. `data` comes from replay.py. A row is elbow, hand, goal (xyz each), reward.
const ROW = 10;
const [canvas, play, scrub, speed, view, readout, footer] =
  ["scene", "play", "scrub", "speed", "view", "status", "footer"].map((id) => document.getElementById(id));
const pen = canvas.getContext("2d");
const { look } = data;
let [yaw, pitch, distance, halfView, aim] = data.camera;
let time = 0, playing = true, stale = true, visible = true, before = null;

const actors = data.actors.map(({ name, frames, arms, numbers }) => {
  const rows = new Int16Array(Uint8Array.from(atob(numbers), (c) => c.charCodeAt(0)).buffer);
  const totals = new Float64Array(frames * arms);
  for (let i = arms; i < totals.length; i++) totals[i] = totals[i - arms] + rows[i * ROW + 9] / data.units;
  return { name, frames, arms, rows, totals };
});
const arms = actors[0].arms;
const lastStep = Math.min(...actors.map((actor) => actor.frames)) - 1;

function pose(actor, arm) {
  const step = Math.floor(time), part = time - step;
  const now = step * arms + arm, next = Math.min(step + 1, lastStep) * arms + arm;
  const value = (k) => ((1 - part) * actor.rows[now * ROW + k] + part * actor.rows[next * ROW + k]) / data.units;
  const [elbow, hand, goal] = [0, 3, 6].map((k) => [value(k), value(k + 1), value(k + 2)]);
  return { elbow, hand, goal, lit: actor.rows[now * ROW + 9] > 0, score: actor.totals[now] };
}

function drawArm({ elbow, hand, goal, lit, score }, title, centreX, centreY, side) {
  const project = ([x, y, z]) => {
    const across = x * Math.cos(yaw) - z * Math.sin(yaw), away = x * Math.sin(yaw) + z * Math.cos(yaw);
    const up = (y - aim) * Math.cos(pitch) + away * Math.sin(pitch);
    const depth = distance + away * Math.cos(pitch) - (y - aim) * Math.sin(pitch);
    const scale = ((side / 2 / halfView) * distance) / depth;
    return { x: centreX + across * scale, y: centreY - up * scale, scale };
  };
  const line = (points, colour, width) => {
    Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineCap: "round" });
    pen.beginPath();
    points.forEach(({ x, y }) => pen.lineTo(x, y));
    pen.stroke();
  };
  const ball = ({ x, y, scale }, radius, fill, edge) => {
    Object.assign(pen, { fillStyle: fill, strokeStyle: edge, lineWidth: 1 });
    pen.beginPath();
    pen.arc(x, y, radius * scale, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  };
  const turns = Array.from({ length: 49 }, (_, i) => (i * Math.PI) / 24);
  line(turns.map((a) => project([data.orbit * Math.sin(a), goal[1], data.orbit * Math.cos(a)])), look.grid, 1.5);

  const [s, e, h, g] = [[0, 0, 0], elbow, hand, goal].map(project);
  const colour = lit ? look.lit : look.goal;
  const link = (a, b) => [(a.scale + b.scale) / 2, () => line([a, b], look.link, 0.4 * (a.scale + b.scale))];
  const parts = [
    link(s, e),
    link(e, h),
    [Math.max(s.scale, (s.scale + e.scale) / 2), () => ball(s, 0.8, look.grid, look.link)],
    [Math.max(e.scale, (s.scale + e.scale) / 2, (e.scale + h.scale) / 2), () => ball(e, 0.55, look.link, look.grid)],
    [Math.max(h.scale, (e.scale + h.scale) / 2), () => ball(h, 1, look.hand, look.hand)],
    [lit ? Infinity : g.scale, () => ball(g, data.goalSize / 2, colour + (lit ? "70" : "30"), colour)],
  ];
  parts.sort((a, b) => a[0] - b[0]).forEach(([, paint]) => paint()); // the farthest is the smallest
  Object.assign(pen, { fillStyle: look.text, textAlign: "center", font: "12px system-ui, sans-serif" });
  pen.fillText(`${title}: ${score.toFixed(2)}`, centreX, centreY - side / 2 + 14, side);
}

function draw() {
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  const shown = view.value === "all" ? [...Array(arms).keys()] : [Number(view.value)];
  const tiles = actors.flatMap((actor) =>
    shown.map((arm) => [pose(actor, arm), actors.length > 1 ? actor.name : `arm ${arm + 1}`]));
  const sideWith = (columns) => Math.min(width / columns, height / Math.ceil(tiles.length / columns));
  const columns = tiles.map((_, i) => i + 1).reduce((best, n) => (sideWith(n) > sideWith(best) ? n : best));
  const rows = Math.ceil(tiles.length / columns);
  tiles.forEach(([arm, title], i) => {
    const x = (((i % columns) + 0.5) * width) / columns, y = ((Math.floor(i / columns) + 0.5) * height) / rows;
    drawArm(arm, title, x, y, sideWith(columns));
  });
  const mean = tiles.reduce((sum, [arm]) => sum + arm.score, 0) / tiles.length;
  scrub.value = Math.floor(time);
  readout.value = `step ${scrub.value} of ${lastStep}` + (actors.length > 1 ? "" : `, score ${mean.toFixed(2)}`);
}

function setPlaying(on) {
  playing = on;
  play.textContent = on ? "Pause" : "Play";
  if (on && time >= lastStep) time = 0;
}

function frame(now) {
  if (playing && visible && before !== null) {
    const seconds = Math.min((now - before) / 1000, 0.25);
    time = Math.min(time + seconds * data.stepsPerSecond * speed.value, lastStep);
    if (time === lastStep) setPlaying(false);
    stale = true;
  }
  if (stale) draw();
  [stale, before] = [false, now];
  requestAnimationFrame(frame);
}

function orbit(across, down) {
  yaw += across;
  pitch = Math.max(-1.5, Math.min(1.5, pitch + down));
  stale = true;
}

if (actors.length === 1 && arms > 1) view.add(new Option(`all ${arms} arms`, "all"));
for (let arm = 0; arm < arms; arm++) view.add(new Option(`arm ${arm + 1}`, arm));
view.value = "0";
scrub.max = lastStep;
footer.textContent = `${data.footer} Drag to orbit.`;
play.onclick = () => setPlaying(!playing);
view.onchange = onresize = () => (stale = true);
scrub.oninput = () => {
  [time, stale] = [Number(scrub.value), true];
  setPlaying(false);
};
canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
canvas.onpointermove = (event) => event.buttons && orbit(event.movementX / 150, event.movementY / 150);
canvas.onkeydown = (event) => {
  const turn = { ArrowLeft: [-0.1, 0], ArrowRight: [0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] }[event.key];
  if (turn) orbit(...turn);
  return !turn;
};
// Out of sight it rests, and leaves the processor to training.
new IntersectionObserver((seen) => (visible = seen.at(-1).isIntersecting)).observe(canvas);
requestAnimationFrame(frame);
