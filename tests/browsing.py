"""Looking at a page in Chromium, and handling it."""

import io
import re
from contextlib import contextmanager

import numpy as np
from helpers import ROOT, wait_for
from PIL import Image
from playwright.sync_api import expect

UNTRAINED = ROOT / "tests" / "format_1" / "default" / "snapshots" / "untrained.pth"
NOT_OURS = (
    "[anywidget] Failed to initialize",  # in any busy browser
    "reading 'Queue'",  # ipywidgets 7 looks for an older MathJax
)
expect.set_options(timeout=60_000)


@contextmanager
def tab(browser, allowed=(), **options):
    """A page that may raise no error, and may ask only for what is allowed."""
    small = {"viewport": {"width": 720, "height": 480}, "device_scale_factor": 0.5}  # cheap to draw
    page, faults = browser.new_page(**small | options), []
    local = ("file:", "data:", "blob:", *allowed)
    page.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
    page.on("pageerror", lambda error: faults.append(f"{error} {error.stack}"))
    try:
        yield page
    finally:
        page.close()
    faults = [fault for fault in faults if not any(each in fault for each in NOT_OURS)]
    assert not faults, faults


def picture(page, part=".view", frame=None):
    box = (frame or page).locator(part).first.bounding_box()
    shot = Image.open(io.BytesIO(page.screenshot(clip=box))).convert("RGB")
    return np.asarray(shot.resize((round(box["width"]), round(box["height"]))), int)


def changes(page, action, part=".view"):
    before = picture(page, part)
    action()
    return wait_for(lambda: (np.abs(picture(page, part) - before) > 30).mean() > 0.002, 30)


def greens(pixels):
    """Where a lit goal is. The score above it is green too."""
    found = (pixels[..., 1] > pixels[..., 2] + 10) & (pixels[..., 1] > pixels[..., 0] + 40)
    found[:45] = False
    return found


def blues(pixels):
    return (pixels[..., 2] > 150) & (pixels[..., 0] < 60) & (pixels[..., 2] > pixels[..., 1] + 25)


def middle(mask):
    return np.median(np.argwhere(mask), 0)[::-1].tolist()


def drag(page, start, end, release=True):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    if release:
        page.mouse.up()


def seek(player, step):
    player.locator("#scrub").fill(str(step))
    expect(player.locator("#status")).to_contain_text(f"step {step} of")


def distances(player):
    """The goal's, from the axis and from the hand."""
    expect(player.locator("#status")).to_contain_text("from the axis")
    return [
        float(number) for number in re.findall(r"\d+\.\d", player.locator("#status").inner_text())
    ]
