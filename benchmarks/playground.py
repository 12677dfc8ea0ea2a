"""How evenly the notebook's playground moves, in Chromium, through a proxy that adds a delay."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from tools.hub import hub
from unity_reacher.simulator.env import STEPS_PER_SECOND

CELL = """import ddpg_lab
from ddpg_lab.show import widgets
widgets.playground(ddpg_lab.load_settings())"""
SECONDS = 20
# Without a GPU, painting would limit the frames, and hide any wait for an answer.
NO_PAINT = """for (const name of ["clear", "drawElements", "drawElementsInstanced"])
  WebGL2RenderingContext.prototype[name] = () => {};"""
# The time of each frame, and the step that it showed.
WATCH = """(status, seconds) => new Promise((done) => {
  const seen = [];
  requestAnimationFrame(function next(now) {
    seen.push([now / 1000, Number(status.textContent.match(/\\d+/)[0])]);
    now / 1000 - seen[0][0] < seconds ? requestAnimationFrame(next) : done(seen);
  });
})"""

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        hub(Path(folder), [CELL]) as lab,
        sync_playwright() as playwright,
    ):
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[only_loopback]
        )
        page = browser.new_page(viewport={"width": 800, "height": 800}, device_scale_factor=0.25)
        page.set_default_timeout(120_000)
        page.add_init_script(NO_PAINT)
        page.goto(lab.notebook)
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-Cell .cm-content").press("Control+Enter")
        status = page.frame_locator("iframe").get_by_text("from the axis")
        status.wait_for()
        print("added delay   steps a second   frames a second   steps lost in the worst second")
        for lab.round_trip in (0, 0.2, 0.5):
            page.wait_for_timeout(3000)
            times, steps = np.array(status.evaluate(WATCH, SECONDS)).T
            behind = STEPS_PER_SECOND * times - steps  # it grows only while the arm waits
            lost = (np.interp(times + 1, times, behind) - behind).max()
            pace, frames = np.ptp(steps) / np.ptp(times), len(times) / np.ptp(times)
            print(f"{1000 * lab.round_trip:8.0f} ms{pace:17.2f}{frames:18.0f}{lost:33.1f}")
