"""The replay in real Chromium: alone, and in JupyterLab."""

import json
import os
import subprocess
import sys

import nbformat
import pytest
from helpers import SHIPPED, wait_for
from playwright.sync_api import expect

from ddpg import evaluate
from ddpg.show.replay import Replay

expect.set_options(timeout=60_000)


@pytest.fixture
def page(browser):
    """A page that may raise no error, and may ask for nothing beyond this machine."""
    page, faults = browser.new_page(viewport={"width": 1200, "height": 1100}), []
    local = ("file:", "data:", "blob:", "http://127.0.0.1:")
    page.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
    page.on("pageerror", lambda error: faults.append(error))
    yield page
    page.close()
    assert not faults


def picture(player):
    return player.locator("#scene").evaluate("canvas => canvas.toDataURL()")


def changes(player, action=lambda: None):
    before = picture(player)
    action()
    return wait_for(lambda: picture(player) != before, 20)


def final_score(player):
    player.locator("#view").select_option("all")
    player.locator("#scrub").fill("1001")
    expect(player.locator("#status")).to_contain_text("step 1001 of 1001")
    return float(player.locator("#status").inner_text().split()[-1])


def test_the_player_plays_scrubs_orbits_and_keeps_score(page, tmp_path):
    Replay(SHIPPED).save(tmp_path / "replay.html")
    page.goto((tmp_path / "replay.html").as_uri())
    assert changes(page)
    page.click("#play")
    page.wait_for_timeout(200)
    still = picture(page)
    page.wait_for_timeout(300)
    assert picture(page) == still
    assert changes(page, lambda: page.locator("#scrub").fill("500"))
    assert changes(page, lambda: page.select_option("#view", "7"))
    page.mouse.move(300, 300)
    page.mouse.down()
    assert changes(page, lambda: page.mouse.move(400, 330, steps=4))
    page.mouse.up()
    assert final_score(page) == pytest.approx(evaluate(SHIPPED).score, abs=0.006)
    page.locator("#scrub").fill("900")
    page.select_option("#speed", "8")
    page.click("#play")
    expect(page.locator("#status")).to_contain_text("step 1001", timeout=6000)  # 8 s at speed 1


def test_names_stay_text(page, tmp_path):
    name = "</script><b id=made>"
    Replay({name: SHIPPED, "other": SHIPPED}, arms=1).save(tmp_path / "replay.html")
    page.goto((tmp_path / "replay.html").as_uri())
    assert changes(page)
    assert page.evaluate("actors[0].name") == name
    assert page.locator("#made").count() == 0


@pytest.fixture
def lab(project, tmp_path):
    """JupyterLab's address, with only the first two code cells and the replay's in the notebook."""
    notebook = nbformat.read(project / "Continuous_Control.ipynb", as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    notebook.cells = code[:2] + [cell for cell in code if "widgets.replay_controls" in cell.source]
    nbformat.write(notebook, project / "replay.ipynb")
    folders = {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("RUNTIME", "CONFIG")}
    offline = [
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    with subprocess.Popen([*command, *offline], cwd=project, env=os.environ | folders) as server:
        try:
            wait_for(lambda: list(tmp_path.glob("RUNTIME/jpserver-*-open.html")))
            about = json.loads(next(tmp_path.glob("RUNTIME/jpserver-*.json")).read_text())
            yield f"{about['url']}lab/tree/replay.ipynb?token={about['token']}"
        finally:
            server.terminate()


def test_the_replay_works_in_jupyterlab_without_training(lab, page, project):
    page.goto(lab)
    expect(page.get_by_text("| Idle")).to_be_visible()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
    player = page.frame_locator("iframe[title=Replay]")
    page.locator("iframe[title=Replay]").scroll_into_view_if_needed(timeout=90_000)
    assert changes(player)
    assert final_score(player) > 39

    page.get_by_label("checkpoint", exact=True).select_option(label="untrained")
    expect(player.locator("#view")).to_have_value("0")  # a new player
    assert final_score(player) < 5

    for index, (value, words) in enumerate([("2", "goal size 2, speed 1"), ("3", "speed 3")]):
        readout = page.locator(".widget-readout").nth(index)
        readout.fill(value)
        readout.press("Enter")
        expect(player.locator("#footer")).to_contain_text(words)

    page.get_by_label("or a file").fill("checkpoint_critic.pth")
    page.get_by_label("or a file").press("Enter")
    expect(page.locator("p[role=alert]")).to_contain_text("holds a critic")
    assert not (project / "runs").exists()
