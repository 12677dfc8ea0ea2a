// Plays recordings: one tile for each actor.
const [play, scrub, speed, view, critic] = ["play", "scrub", "speed", "view", "critic"].map(byId);
const { actors } = data, arms = actors[0].rewards[0].length;
const lastStep = Math.min(...actors.map((actor) => actor.rewards.length)) - 1;
let time = 0, playing = true, criticOpen = false, drawnStep = null;

const tiles = actors.map((actor) => {
  const tile = byId("tile").content.firstElementChild.cloneNode(true);
  const [name, mean, score, whose, scene, panel] =
    ["h1", ".mean", ".score", ".whose", ".view", ".critic"].map((part) => tile.querySelector(part));
  [name.textContent, mean.textContent] = [actor.name, actor.summary];
  let sums = new Float64Array(arms);
  const totals = actor.rewards.map((paid) => (sums = sums.map((sum, arm) => sum + paid[arm])));
  const tags = Array.from({ length: actors.length > 1 ? 0 : arms }, (_, arm) => {
    const tag = Object.assign(document.createElement("button"), { className: "tag", tabIndex: -1 });
    tag.onpointerdown = (event) => event.stopPropagation();
    tag.onclick = () => show(arm);
    return scene.appendChild(tag);
  });
  byId("tiles").append(tile);
  return { actor, score, whose, scene, panel, totals, tags };
});
const stage = new Stage(tiles.map((tile) => tile.scene), arms);
const shownArms = () => (view.value === "all" ? [...Array(arms).keys()] : [Number(view.value)]);

function draw() {
  const step = Math.floor(time), shown = shownArms();
  const paying = (actor, arm) => actor.rewards[Math.ceil(time)][arm] > 0;
  stage.draw(actors.map((a) => shown.map((arm) => poseAt(a.points, time, arm, paying(a, arm)))), data.goalSize);
  for (const { actor, score, whose, panel, totals, tags } of tiles) {
    score.textContent = (shown.reduce((sum, arm) => sum + totals[step][arm], 0) / shown.length).toFixed(2);
    score.classList.toggle("paying", shown.every((arm) => paying(actor, arm)));
    whose.textContent = shown.length > 1 ? `${arms} arms, so far` : `arm ${shown[0] + 1}, so far`;
    tags.forEach((tag, arm) => {
      tag.hidden = shown.length === 1;
      if (tag.hidden) return;
      tag.textContent = `${arm + 1}: ${totals[step][arm].toFixed(1)}`;
      Object.assign(tag.style, stage.onScreen(new Vector3(0, shape.floor, 0.55 * shape.pad).add(stage.places[arm])));
    });
    if (criticOpen && step !== drawnStep) drawCritic(panel, actor.critic, time);
  }
  scrub.value = drawnStep = step;
  byId("status").textContent = `step ${step} of ${lastStep}`;
}

function layOut() {
  const most = criticOpen ? 1 : clamp(Math.floor(innerWidth / 250), 2, 4);
  byId("tiles").style.setProperty("--columns", Math.ceil(tiles.length / Math.ceil(tiles.length / most)));
  stage.arrange(shownArms().length);
  drawnStep = null;
}

function show(arm) {
  view.value = arm;
  layOut();
}

function openCritic(open) {
  criticOpen = view.disabled = open; // it is worked out for the first arm only
  critic.setAttribute("aria-pressed", open);
  for (const { panel } of tiles) panel.hidden = !open;
  show(open ? 0 : view.value);
}

function setPlaying(on) {
  playing = on;
  play.textContent = on ? "Pause" : "Play";
  if (on && time >= lastStep) time = 0;
}

function seek(step) {
  [time, stage.stale] = [clamp(step, 0, lastStep), true];
  setPlaying(false);
}

if (arms > 1) view.add(new Option(`all ${arms} arms`, "all"));
for (let arm = 0; arm < arms; arm++) view.add(new Option(`arm ${arm + 1}`, arm));
byId("tiles").classList.toggle("several", actors.length > 1);
byId("footer").textContent = data.footer;
[scrub.max, view.hidden, critic.hidden] = [lastStep, arms === 1, !actors[0].critic];
play.onclick = () => setPlaying(!playing);
critic.onclick = () => openCritic(!criticOpen);
scrub.oninput = () => seek(Number(scrub.value));
view.onchange = onresize = layOut;
onkeydown = (event) => {
  if (event.key !== " " || event.target.matches("button, select")) return;
  event.preventDefault();
  setPlaying(!playing);
};

// A player that replaces another in the same notebook cell takes over its view, and stays paused.
const views = data.viewKey ? (parent.ddpgReplayViews ??= {}) : {}, kept = views[data.viewKey];
view.value = kept?.arm ?? (arms > 1 && actors.length === 1 && innerWidth > 600 ? "all" : 0);
speed.value = kept?.speed ?? (data.criticOpen ? 0.25 : 1); // slow enough to read the maps
openCritic(kept?.criticOpen ?? data.criticOpen);
if (kept) stage.angle = kept.angle;
if (kept?.paused) seek(kept.time);

animate((seconds) => {
  if (playing) {
    time = Math.min(time + seconds * data.stepsPerSecond * speed.value, lastStep);
    if (time === lastStep) setPlaying(false);
    stage.stale = true;
  }
  if (stage.stale) draw();
  const paused = !playing && time < lastStep;
  views[data.viewKey] = { arm: view.value, speed: speed.value, criticOpen, angle: stage.angle, paused, time };
});
