"""The replay and the playground in real Chromium: alone, and in JupyterLab."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import nbformat
import numpy as np
import pytest
from helpers import ROOT, SHIPPED, TINY, wait_for
from nbconvert import HTMLExporter
from PIL import Image
from playwright.sync_api import expect

from ddpg import evaluate
from ddpg.show.replay import Replay
from ddpg.show.replay.playground import Playground
from ddpg.show.replay.server import Server

UNTRAINED = ROOT / "tests" / "format_1" / "default" / "snapshots" / "untrained.pth"
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=60_000)
pytestmark = pytest.mark.slow


@contextmanager
def tab(browser, allowed=(), **options):
    """A page that may raise no error, and may ask only for what is allowed."""
    small = {"viewport": {"width": 720, "height": 480}, "device_scale_factor": 0.5}  # cheap to draw
    page, faults = browser.new_page(**small | options), []
    local = ("file:", "data:", "blob:", *allowed)
    page.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
    page.on("pageerror", lambda error: faults.append(error))
    try:
        yield page
    finally:
        page.close()
    assert not faults


@pytest.fixture
def page(browser):
    with tab(browser) as page:
        yield page


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("replay") / "replay.html"
    Replay(SHIPPED).save(path)
    return path.as_uri()


def picture(page, part=".view"):
    box = page.locator(part).first.bounding_box()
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


def test_the_player_starts_scrubs_orbits_zooms_and_keeps_score(page, saved):
    page.goto(saved)
    expect(page.locator("#status")).to_contain_text(re.compile("step [1-9]"))
    expect(page.locator("h1")).to_contain_text("checkpoint_actor.pth")
    seek(page, 1001)
    assert float(page.inner_text(".score")) == pytest.approx(evaluate(SHIPPED).score, abs=0.006)
    page.locator(".tag").nth(2).click()
    expect(page.locator(".whose")).to_have_text("arm 3, so far")

    assert greens(picture(page)).sum() > 500
    seek(page, 0)
    assert greens(picture(page)).sum() == 0
    assert changes(page, lambda: drag(page, (150, 250), (260, 280)))
    assert changes(page, lambda: page.mouse.wheel(0, -600))

    seek(page, 950)
    page.select_option("#speed", "8")
    page.click("#play")
    expect(page.locator("#status")).to_have_text("step 1001 of 1001")
    expect(page.locator("#play")).to_have_text("Play")


def test_the_keyboard_is_enough(page, saved):
    page.goto(saved)
    page.select_option("#view", "0")
    page.locator(".view").focus()
    page.keyboard.press("Space")
    expect(page.locator("#play")).to_have_text("Play")
    for key in ("ArrowLeft", "+"):
        assert changes(page, lambda key=key: page.keyboard.press(key))
    for key in ("Tab", "Tab", "Home", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#status")).to_have_text("step 1 of 1001")


def test_it_fits_a_phone_in_dark_mode_and_follows_a_finger(browser, saved):
    with tab(browser, color_scheme="dark", **PHONE) as page:
        page.goto(saved)
        page.tap("#play")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        boxes = [control.bounding_box() for control in page.locator("nav > :not(span)").all()]
        assert min(box["height"] for box in boxes) >= 44
        assert max(box["y"] + box["height"] for box in boxes) <= 700
        touch = page.context.new_cdp_session(page)

        def swipe():
            for kind, xs in (("touchStart", [80]), ("touchMove", [200]), ("touchEnd", [])):
                points = [{"x": x, "y": 300} for x in xs]
                touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

        assert changes(page, swipe)


def test_without_webgl_it_says_so(browser, saved):
    executable = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    )
    flags = ["--disable-3d-apis", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with browser.browser_type.launch(executable_path=executable, args=flags) as plain:
        page = plain.new_page()
        page.goto(saved)
        expect(page.get_by_role("alert")).to_contain_text("needs WebGL")
        expect(page.locator("#play")).to_be_hidden()


def test_side_by_side_names_stay_text_and_means_show_from_the_start(page, tmp_path):
    name = "</script><b id=made>$data"
    replay = Replay({name: SHIPPED, "other": UNTRAINED})
    (tmp_path / "replay.html").write_text(replay.page(arms=2), "utf-8")
    page.goto((tmp_path / "replay.html").as_uri())
    seek(page, 0)
    expect(page.locator("h1")).to_have_text([name, "other"])
    means = [f"mean {evaluate(actor).score:.2f} over 20 arms" for actor in (SHIPPED, UNTRAINED)]
    expect(page.locator(".mean")).to_have_text(means)
    assert page.locator("#made").count() == 0


def distances(player):
    """The goal's, from the axis and from the hand."""
    expect(player.locator("#status")).to_contain_text("from the axis")
    return [
        float(number) for number in re.findall(r"\d+\.\d", player.locator("#status").inner_text())
    ]


class Placed(Playground):
    """Its goal starts to the right of the arm, where a drag can find it."""

    def advance(self, move):
        return super().advance(move if move.state else move.model_copy(update={"goal": (7.9, -1)}))


def test_the_playground_follows_drags_clicks_and_keys(browser):
    server = Server(Placed({"shipped": SHIPPED, "untrained": UNTRAINED}, goal_speed=0))
    with tab(browser, [server.address], viewport={"width": 720, "height": 560}) as page:
        page.goto(server.address)
        expect(page.locator(".paying")).to_be_visible()
        page.select_option("#actor", "untrained")
        expect(page.locator("h1")).to_have_text("untrained")
        page.click("#reset")
        wait_for(lambda: distances(page)[1] > 13)  # it hangs

        hand = middle(blues(picture(page)))
        drag(page, hand, (hand[0] + 150, hand[1] - 120), release=False)
        wait_for(lambda: middle(blues(picture(page)))[0] > hand[0] + 80)
        page.mouse.up()

        page.select_option("#actor", "shipped")
        page.locator("#goal_size").fill("8")
        wait_for(lambda: distances(page)[1] < 3)
        page.click("#play")
        _, hand_y = middle(blues(picture(page)))
        y = 100 if hand_y > 138 else 176  # in the goal, and clear of the hand
        drag(page, (474, y), (674, y))
        wait_for(lambda: distances(page)[0] > 12)

        page.click("#reset")
        wait_for(lambda: distances(page)[0] == 8 and distances(page)[1] < 3.5)
        page.locator("#scene").press("w")
        page.locator("#scene").press("a")
        wait_for(lambda: distances(page)[0] != 8)
        for act, key, value in (
            (lambda: page.click("#shove"), "shove", True),
            (lambda: page.locator("#noise").fill("1.5"), "noise", 1.5),
            (lambda: page.locator("#goal_speed").fill("-3"), "goal_speed", -3),
        ):
            with page.expect_request(lambda sent, k=key, v=value: sent.post_data_json[k] == v):
                act()

        server.stop()
        expect(page.get_by_role("alert")).to_contain_text("has stopped")
        expect(page.locator("#scene")).to_be_hidden()


CELLS = [
    "import ddpg\nfrom ddpg.show.replay import controls\n\n"
    f"checkpoints = {{'shipped': {str(SHIPPED)!r}, 'untrained': {str(UNTRAINED)!r}}}\n"
    "settings = ddpg.load_settings(arms=2)",
    "controls.replay_controls(checkpoints, settings)",
    "controls.playground(checkpoints, settings)",
    "controls.SIDE_BY_SIDE_STEPS = 10\ncontrols.side_by_side(checkpoints, settings)",
]


@pytest.fixture
def lab(tmp_path, cells):
    """JupyterLab's address, with these cells open."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "cells.ipynb")
    names = ("JUPYTER_RUNTIME", "JUPYTER_CONFIG", "JUPYTERLAB_WORKSPACES")
    env = os.environ | {f"{name}_DIR": str(tmp_path / name) for name in names}
    offline = [
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    with subprocess.Popen([*command, *offline], cwd=tmp_path, env=env) as server:
        try:
            wait_for(lambda: list(tmp_path.glob("*RUNTIME/jpserver-*-open.html")))
            about = json.loads(next(tmp_path.glob("*RUNTIME/jpserver-*.json")).read_text())
            yield f"{about['url']}lab/tree/cells.ipynb?token={about['token']}"
        finally:
            server.terminate()


def choose(page, menu, item):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    page.locator(".lm-Menu").get_by_text(item, exact=True).click()


def in_sight(page, title):
    page.locator(f"iframe[title='{title}']").scroll_into_view_if_needed(timeout=90_000)
    return page.frame_locator(f"iframe[title='{title}']")


@pytest.mark.parametrize("cells", [CELLS], ids=["replay"])
def test_in_jupyterlab_then_saved_with_no_kernel_then_with_no_scripts(browser, lab, tmp_path):
    size = {"width": 1000, "height": 800}
    with tab(browser, ["http://127.0.0.1:"], viewport=size) as page:
        page.goto(lab)
        expect(page.get_by_text("| Idle")).to_be_visible()
        choose(page, "Run", "Run All Cells")
        page.locator(".jp-RenderedImage img").wait_for(state="attached", timeout=120_000)

        player = in_sight(page, "Replay")
        player.locator("#view").select_option("1")
        seek(player, 0)
        player.locator(".view").press("ArrowUp")
        view = "Object.values(ddpgReplayViews)[0]"
        page.wait_for_function(f"{view}.angle[1] > 0.4")
        angle = page.evaluate(f"{view}.angle")
        page.locator(".widget-readout").first.fill("2")
        page.locator(".widget-readout").first.press("Enter")
        expect(player.locator("#footer")).to_contain_text("goal size 2, speed 1")
        seek(player, 5)
        expect(player.locator("#view")).to_have_value("1")
        assert page.evaluate(f"{view}.angle") == pytest.approx(angle)

        page.get_by_label("or a file").fill("later.pth")
        page.get_by_label("or a file").press("Enter")
        expect(page.locator("p[role=alert]")).to_contain_text("later.pth")
        shutil.copy(UNTRAINED, tmp_path / "later.pth")
        page.get_by_label("or a file").press("Enter")
        expect(player.locator("h1")).to_have_text("later.pth")

        with page.expect_request(lambda sent: "goal_size" in (sent.post_data or "")) as first:
            assert distances(in_sight(page, "Playground"))[0] == 8
        page.locator(".jp-Cell .cm-content", has_text="controls.playground").click()
        page.keyboard.press("Control+Enter")
        page.wait_for_function(
            "old => document.querySelector('[title=Playground]')?.srcdoc.includes(old) === false",
            arg=first.value.url,
        )
        assert distances(in_sight(page, "Playground"))[0] == 8
        gone = "url => fetch(url).then(() => false, () => true)"
        assert page.evaluate(gone, first.value.url)

        choose(page, "File", "Save Notebook")
        wait_for(lambda: "image/png" in (tmp_path / "cells.ipynb").read_text())

    notebook = nbformat.read(tmp_path / "cells.ipynb", as_version=4)
    assert "127.0.0.1" not in json.dumps(notebook)
    offline = {"mathjax_url": "", "require_js_url": "", "mermaid_js_url": "data:text/javascript,"}
    exported, _ = HTMLExporter(**offline).from_notebook_node(notebook)
    (tmp_path / "saved.html").write_text(exported, "utf-8")
    for scripts in (True, False):
        with tab(browser, java_script_enabled=scripts, viewport=size) as page:
            page.goto((tmp_path / "saved.html").as_uri())
            expect(page.get_by_text("Run this cell to see its controls.")).to_have_count(2)
            if scripts:
                status = in_sight(page, "Side by side").locator("#status")
                expect(status).to_contain_text(re.compile("step [1-9]"))
            else:
                expect(page.locator("iframe")).to_be_hidden()
                assert changes(page, lambda: None, ".jp-RenderedImage img")


JOURNEY = [
    f"""import ddpg
from ddpg.show import widgets
def new(**changes):
    return ddpg.Run.new(ddpg.load_settings(**{TINY}, arms=2, episodes=2, **changes))""",
    "widgets.train_live(new(out='runs/first'));",
    "widgets.train_live(new(out='runs/second', tau=0.5));",
    "widgets.train_live(new(out='runs/stuck', warmup_steps=9999));",
    "widgets.compare_runs()",
    "new(tau=2)",
]


@pytest.mark.parametrize("cells", [JOURNEY], ids=["journey"])
def test_train_get_advice_compare_and_export_a_page(browser, lab, shell, tmp_path):
    with tab(browser, ["http://127.0.0.1:"], viewport={"width": 1000, "height": 3600}) as page:
        page.goto(lab)
        expect(page.get_by_text("| Idle")).to_be_visible()
        choose(page, "Run", "Run All Cells")
        error = page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
        expect(error).to_have_text(re.compile(r"^UserError: .*tau cannot be 2.*$"), timeout=120_000)
        expect(page.get_by_text("Advice: No update has been made")).to_have_count(1)

        differences = page.locator(".jp-RenderedMarkdown table").last
        expect(differences).to_contain_text("warmup_steps")
        page.locator("option", has_text="first").click()
        page.locator("option", has_text="second").click(modifiers=["Control"])
        expect(differences.locator("tr")).to_have_text(
            [re.compile(r"^\s*run\s*tau\s*$"), *[re.compile(r"0\.[15]")] * 2]
        )
        choose(page, "File", "Save Notebook")
        wait_for(lambda: "| run | tau |" in (tmp_path / "cells.ipynb").read_text())

    assert shell("page", "cells.ipynb", "--out", "page.html")[0] == 0
    with tab(browser, java_script_enabled=False) as page:
        page.goto((tmp_path / "page.html").as_uri())
        expect(page.locator(".jp-RenderedImage img")).to_have_count(4)
        expect(page.locator("table").last).to_contain_text("tau")
        assert "Box(children" not in page.inner_text("body")
