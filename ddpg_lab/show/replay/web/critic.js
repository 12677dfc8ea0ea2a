// The critic's view of one arm. `view` is a CriticView from critic.py, with a row for each step.
const MAP_PIXELS = 120, CHART_STEPS = 160;

function sharpPen(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas, pen = canvas.getContext("2d");
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, { width, height, lineCap: "round", lineJoin: "round", font: "11px system-ui" });
}

function stroke(pen, points, strokeStyle, lineWidth) {
  Object.assign(pen, { strokeStyle, lineWidth }).beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.stroke();
}

// A square grid of heights from 0 to 1, rising to the right and upwards, as bands of colour.
function contours(heights) {
  const side = Math.sqrt(heights.length), image = new ImageData(MAP_PIXELS, MAP_PIXELS);
  const cell = (pixel) => ((pixel + 0.5) / MAP_PIXELS) * (side - 1);
  for (let pixel = 0; pixel < MAP_PIXELS ** 2; pixel++) {
    const x = cell(pixel % MAP_PIXELS), y = side - 1 - cell(Math.floor(pixel / MAP_PIXELS));
    const corner = Math.floor(y) * side + Math.floor(x);
    const across = (at) => heights[at] + (heights[at + 1] - heights[at]) * (x % 1);
    const height = across(corner) + (across(corner + side) - across(corner)) * (y % 1);
    image.data.set(data.bands[clamp(Math.floor(height * data.bands.length), 0, data.bands.length - 1)], 4 * pixel);
  }
  const canvas = new OffscreenCanvas(MAP_PIXELS, MAP_PIXELS);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function drawMap(canvas, view, step, link) {
  const pen = sharpPen(canvas), half = pen.width / 2, edge = 0.3 * half; // arrows may point off the map
  const at = (x, y) => [half + x * (half - edge), half - y * (half - edge)];
  const square = [edge, edge, 2 * (half - edge), 2 * (half - edge)];
  pen.fillStyle = look.floor;
  pen.fillRect(...square);
  if (view.maps) {
    const both = view.maps[step], size = both.length / 2;
    pen.drawImage(contours(both.subarray(link * size, (link + 1) * size)), ...square);
  }
  stroke(pen, [at(-1, 0), at(1, 0)], "#fff3", 1);
  stroke(pen, [at(0, -1), at(0, 1)], "#fff3", 1);
  Object.assign(pen, { fillStyle: look.faint, textAlign: "center" });
  for (const end of [-1, 1]) pen.fillText(end > 0 ? "1" : "−1", at(end, 0)[0], pen.width - edge + 12);
  pen.textAlign = "right";
  for (const end of [-1, 1]) pen.fillText(end > 0 ? "1" : "−1", edge - 5, at(0, 0.92 * end)[1] + 4);

  const [x, y] = view.actions[step].subarray(2 * link);
  if (view.arrows) {
    const [dx, dy] = view.arrows[step].subarray(2 * link), tip = at(x + dx, y + dy);
    const barb = (turn) => at(x + 0.7 * dx - turn * dy, y + 0.7 * dy + turn * dx);
    const arrow = [at(x, y), tip, barb(0.2), tip, barb(-0.2)];
    stroke(pen, arrow, look.sky, 4.5);
    stroke(pen, arrow, "#fff", 2);
  }
  stroke(pen, [at(x, y), at(x + 1e-3, y)], look.sky, 12);
  stroke(pen, [at(x, y), at(x + 1e-3, y)], "#fff", 8);
}

// The steps around the present, with the whole episode's range of values.
function drawChart(canvas, view, step) {
  const pen = sharpPen(canvas), steps = view.earned.length, shown = Math.min(CHART_STEPS, steps);
  const first = clamp(step - shown / 2, 0, steps - shown), [low, high] = view.range, left = 30;
  const x = (t) => left + ((t - first) / (shown - 1)) * (pen.width - left - 2);
  const y = (value) => 6 + ((high - value) / (high - low)) * (pen.height - 24);
  pen.fillStyle = look.faint;
  for (const value of [low, high]) {
    stroke(pen, [[left, y(value)], [pen.width, y(value)]], look.grid, 1);
    pen.fillText(value.toFixed(2), 0, y(value) + 4);
  }
  pen.fillText(`step ${first}`, left, pen.height - 3);
  pen.textAlign = "right";
  pen.fillText(first + shown - 1, pen.width, pen.height - 3);
  for (const [rows, colour] of [[view.earned, look.lit], [view.estimates, look.joint]]) {
    if (rows) stroke(pen, rows.slice(first, first + shown).map(([v], i) => [x(first + i), y(v)]), colour, 1.7);
  }
  stroke(pen, [[x(step), 2], [x(step), pen.height - 16]], look.text, 1);
  canvas.onclick = ({ offsetX }) => seek(Math.round(first + ((offsetX - left) / (pen.width - left)) * shown));
}

function drawCritic(panel, view, time) {
  const step = Math.min(Math.floor(time), view.earned.length - 1);
  const say = (name, text) => (panel.querySelector(name).textContent = text);
  panel.querySelectorAll(".map").forEach((canvas, link) => drawMap(canvas, view, step, link));
  drawChart(panel.querySelector(".chart"), view, step);
  const rise = view.maps && 10 ** view.logRises[step][0];
  const scale = rise > 1e-11 ? `From dark to yellow, Q rises by ${Number(rise.toPrecision(2))}.` : "Q is the same all over.";
  const colours = view.maps ? ` ↗ the critic's slope. ${scale}` : "";
  say(".key", `● the actor's choice.${colours}`);
  say(".estimate", view.estimates ? `The critic's ${view.symbol}: ${view.estimates[step][0].toFixed(3)}.` : "");
  say(".earned", `Really earned: ${view.earned[step][0].toFixed(3)}.`);
  say(".why", view.why);
}
