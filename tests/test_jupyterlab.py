"""The notebook's widgets in real Chromium, in a JupyterLab that is reached as on a hub."""

import json
import re
import shutil

import nbformat
import numpy as np
import pytest
from browsing import UNTRAINED, blues, changes, distances, drag, greens, middle, picture, seek, tab
from helpers import SHIPPED, TINY, wait_for
from playwright.sync_api import expect

from tools.hub import NOTEBOOK, hub

pytestmark = pytest.mark.slow
SIZE = {"width": 1000, "height": 800}
BUSY = "AbortSignal.timeout = AbortSignal.timeout.bind(AbortSignal, 0)"  # anywidget loses patience
START = f"""import ddpg_lab
from ddpg_lab.show import widgets
checkpoints = {{'shipped': {str(SHIPPED)!r}, 'untrained': {str(UNTRAINED)!r}}}
settings = ddpg_lab.load_settings(arms=2)"""


def choose(page, menu, item):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    page.locator(".lm-Menu").get_by_text(item, exact=True).click()


def run_all(page, lab):
    page.goto(lab.notebook)
    expect(page.get_by_text("| Idle")).to_be_visible()
    choose(page, "Run", "Run All Cells")


def save(page, folder, words):
    choose(page, "File", "Save Notebook")
    wait_for(lambda: words in (folder / NOTEBOOK).read_text())
    expect(page.locator(".jp-mod-dirty")).to_have_count(0)


def restart(page):
    choose(page, "Kernel", "Restart Kernel…")
    page.get_by_role("button", name="Confirm Kernel Restart").click()
    expect(page.locator(".jp-Dialog")).to_have_count(0)


def in_sight(page, title):
    page.locator(f"iframe[title='{title}']").scroll_into_view_if_needed(timeout=120_000)
    return page.frame_locator(f"iframe[title='{title}']")


def step_of(playground):
    distances(playground)
    return int(re.search(r"\d+", playground.locator("#status").inner_text())[0])


class Traffic:
    """The playground's requests and answers, as they cross the kernel's web socket."""

    def __init__(self, page):
        self.moves, self.unanswered, self.most_unanswered = [], 0, 0
        page.on("websocket", self.listen)

    def listen(self, socket):
        socket.on("framesent", self.sent)
        socket.on("framereceived", self.received)

    def sent(self, frame):
        if found := re.search(r'"move":("{.*?}")', self.text(frame)):
            self.moves.append(json.loads(json.loads(found[1])))
            self.unanswered += 1
            self.most_unanswered = max(self.most_unanswered, self.unanswered)

    def received(self, frame):
        self.unanswered -= '"answer"' in self.text(frame)

    def text(self, frame):
        return frame.decode(errors="ignore") if isinstance(frame, bytes) else frame


def test_the_playground_on_a_slow_line(browser, tmp_path):
    cells = [START, "widgets.playground(checkpoints, ddpg_lab.load_settings(goal_speed=0))", "1"]
    with hub(tmp_path, cells) as lab, tab(browser, [lab.address], viewport=SIZE) as page:
        traffic = Traffic(page)
        page.add_init_script(BUSY)
        run_all(page, lab)
        playground = in_sight(page, "Playground")
        lab.round_trip = 0.2
        expect(playground.locator("h1")).to_have_text("ours: shipped")
        wait_for(lambda: step_of(playground) > 50 and distances(playground)[1] < 3)
        assert traffic.moves[-1]["steps"] > 1  # a step lasts 80 ms

        # Until the picture is clicked, keys are Jupyter's, and the hint does not offer them.
        keys = playground.get_by_text("W, A, S and D")
        playground.locator("#scene").hover()
        expect(keys).to_be_hidden()
        playground.locator("#scene").click(position={"x": 20, "y": 200})
        expect(keys).to_be_visible()

        # While nothing gets through, the goal still follows the pointer, and stays where it is put.
        box = playground.locator("#scene").bounding_box()
        lab.held = True
        pixels = picture(page, "#scene", playground)
        goal, hand = np.array(middle(greens(pixels))), np.array(middle(blues(pixels)))
        expect(playground.get_by_role("alert")).to_contain_text("The kernel does not answer")
        radius = np.sqrt(greens(pixels).sum() / np.pi)
        clear = goal + 0.8 * radius * (goal - hand + 0.1) / np.linalg.norm(goal - hand + 0.1)
        x, y = clear + np.array([box["x"], box["y"]])
        drag(page, (x, y), (x + np.sign(goal[0] - box["width"] / 2) * 150, y), release=False)
        wait_for(lambda: abs(distances(playground)[0] - 8) > 1, 20)
        page.mouse.up()
        dropped = distances(playground)[0]
        assert abs(dropped - 8) > 1
        page.keyboard.press("d")
        page.keyboard.press("d")
        wait_for(lambda: distances(playground)[0] != dropped)
        moved, stopped_at = distances(playground)[0], step_of(playground)
        assert page.locator(".jp-Cell").count() == len(cells)

        lab.held = False
        expect(playground.get_by_role("alert")).to_be_hidden()
        wait_for(lambda: step_of(playground) > stopped_at + 40)
        assert distances(playground)[0] == moved  # which is now the simulator's own goal
        assert [np.hypot(*move["goal"]) for move in traffic.moves if move["goal"]] == [
            pytest.approx(moved, abs=0.06)
        ]
        assert traffic.most_unanswered == 1
        lab.round_trip = 0

        save(page, tmp_path, "no playground shows")
        page.reload()
        wait_for(lambda: step_of(in_sight(page, "Playground")) > 3)

        choose(page, "Edit", "Clear Outputs of All Cells")
        expect(page.locator("iframe")).to_have_count(0)
        asked = len(traffic.moves)
        page.wait_for_timeout(1000)
        assert len(traffic.moves) == asked


def test_the_replay_live_then_reopened_with_no_kernel_then_as_a_page(browser, shell, tmp_path):
    cells = [
        START,
        "widgets.replay_controls(checkpoints, settings)",
        "from ddpg_lab.show.replay import controls\n"
        "controls.SIDE_BY_SIDE_STEPS = 10\nwidgets.side_by_side(checkpoints, settings)",
    ]
    with hub(tmp_path, cells) as lab, tab(browser, [lab.address], viewport=SIZE) as page:
        run_all(page, lab)
        page.locator(".jp-RenderedImage img").wait_for(state="attached", timeout=120_000)

        player = in_sight(page, "Replay")
        expect(page.locator("iframe[title='Saved replay']")).to_be_hidden()
        player.locator("#view").select_option("1")
        seek(player, 40)
        player.locator(".view").press("ArrowUp")
        view = "Object.values(ddpgReplayViews)[0]"
        page.wait_for_function(f"{view}.angle[1] > 0.4")
        angle = page.evaluate(f"{view}.angle")
        page.locator(".widget-readout").first.fill("2")
        page.locator(".widget-readout").first.press("Enter")
        expect(player.locator("#footer")).to_contain_text("goal size 2, speed 1")
        expect(player.locator("#status")).to_have_text("step 40 of 1001")
        expect(player.locator("#play")).to_have_text("Play")
        expect(player.locator("#view")).to_have_value("1")
        assert page.evaluate(f"{view}.angle") == pytest.approx(angle)

        page.get_by_label("or a file").fill("later.pth")
        page.get_by_label("or a file").press("Enter")
        expect(page.locator("p[role=alert]:visible")).to_contain_text("later.pth")
        page.get_by_label("activation").select_option(index=1)
        page.get_by_label("activation").select_option(index=0)
        shutil.copy(UNTRAINED, tmp_path / "later.pth")
        page.get_by_label("or a file").press("Enter")
        expect(player.locator("h1")).to_have_text("later.pth")
        expect(page.get_by_label("activation")).to_have_value("automatic")

        save(page, tmp_path, "file later.pth")
        restart(page)
        page.reload()
        expect(in_sight(page, "Saved replay").locator("h1")).to_have_text("later.pth")
        expect(page.get_by_text("run this cell again")).to_be_visible()
        expect(page.get_by_text(re.compile("model not found|Loading widget"))).to_be_hidden()

    assert shell("page", NOTEBOOK, "--out", "page.html")[0] == 0
    for scripts in (True, False):
        with tab(browser, ["https://"], java_script_enabled=scripts, viewport=SIZE) as page:
            page.route("https://**", lambda route: route.fulfill(content_type="text/javascript"))
            page.goto((tmp_path / "page.html").as_uri())
            assert "this cell" not in page.inner_text("body")
            expect(page.get_by_text("2 arms; file later.pth")).to_be_visible()
            for title in ("Saved replay", "Side by side"):
                if scripts:
                    status = in_sight(page, title).locator("#status")
                    expect(status).to_contain_text(re.compile("step [1-9]"))
                else:
                    expect(page.locator(f"iframe[title='{title}']")).to_be_hidden()
            assert scripts or changes(page, lambda: None, ".jp-RenderedImage img")


JOURNEY = [
    f"""import ddpg_lab
from ddpg_lab.show import widgets
def new(**changes):
    return ddpg_lab.Run.new(ddpg_lab.load_settings(**{TINY}, arms=2, episodes=2, **changes))""",
    "widgets.train_live(new(out='runs/first'));",
    "widgets.train_live(new(out='runs/second', tau=0.5));",
    "widgets.train_live(new(out='runs/stuck', warmup_steps=9999));",
    "widgets.compare_runs()",
    "new(tau=2)",
]


def test_train_get_advice_compare_reload_and_export_a_page(browser, shell, tmp_path):
    tall = {"width": 1000, "height": 3600}
    with hub(tmp_path, JOURNEY) as lab, tab(browser, [lab.address], viewport=tall) as page:
        run_all(page, lab)
        error = page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
        expect(error).to_have_text(re.compile(r"^UserError: .*tau cannot be 2.*$"), timeout=120_000)
        expect(page.get_by_text("Advice: No update has been made")).to_have_count(1)

        def pick(one, other):
            page.locator("option", has_text=one).click()
            page.locator("option", has_text=other).click(modifiers=["Control"])

        tables = page.locator("table:visible")
        expect(tables.last).to_contain_text("warmup_steps")
        pick("first", "second")
        expect(tables.last.locator("tr")).to_have_text(["runtau", "second0.5", "first0.1"])
        save(page, tmp_path, "| run | tau |")

        page.reload()
        pick("first", "stuck")
        expect(tables.last.locator("td:first-child")).to_have_text(["stuck", "first"])
        expect(tables).to_have_count(2)
        expect(page.locator(".jp-OutputArea img:visible")).to_have_count(4)

    notebook = nbformat.read(tmp_path / NOTEBOOK, as_version=4)
    assert "widget-view+json" not in json.dumps(notebook.cells[1])
    assert shell("page", NOTEBOOK, "--out", "page.html")[0] == 0
    with tab(browser, java_script_enabled=False) as page:
        page.goto((tmp_path / "page.html").as_uri())
        expect(page.locator("img:visible")).to_have_count(4)
        expect(page.locator("table").last).to_contain_text("tau")
