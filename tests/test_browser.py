"""The replay and the playground as pages of their own, in real Chromium."""

import re
import shutil

import numpy as np
import pytest
from browsing import UNTRAINED, blues, changes, distances, drag, greens, middle, picture, seek, tab
from helpers import ROOT, SHIPPED, wait_for
from playwright.sync_api import expect

from ddpg_lab import evaluate
from ddpg_lab.show.replay import Replay
from ddpg_lab.show.replay.playground import Playground
from ddpg_lab.show.replay.server import Server

PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
pytestmark = pytest.mark.slow


@pytest.fixture
def page(browser):
    with tab(browser) as page:
        yield page


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("replay") / "replay.html"
    Replay(SHIPPED).save(path)
    return path.as_uri()


def test_the_player_starts_scrubs_orbits_zooms_and_keeps_score(page, saved):
    page.goto(saved)
    expect(page.locator("#status")).to_contain_text(re.compile("step [1-9]"))
    expect(page.locator("h1")).to_contain_text("checkpoint_actor.pth")
    seek(page, 1001)
    assert float(page.inner_text(".score")) == pytest.approx(
        evaluate(SHIPPED, arms=20).score, abs=0.006
    )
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
        assert changes(page, lambda: swipe(page, (80, 300), (200, 300)))

        page.tap("#critic")
        expect(page.locator(".chart")).to_be_visible()
        assert [each.bounding_box() for each in page.locator("nav > :not(span)").all()] == boxes


def swipe(page, start, end):
    touch = page.context.new_cdp_session(page)
    points = [[{"x": x, "y": y}] for x, y in np.linspace(start, end, 6).tolist()]
    for kind, at in zip(["Start", *["Move"] * 5, "End"], [*points, []], strict=True):
        if kind == "End":  # lifted on the move, it flings, and the next tap only stops that
            page.wait_for_timeout(300)
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": at})


def test_on_a_phone_a_finger_scrolls_past_the_tiles(browser, tmp_path):
    Replay(dict.fromkeys("abcdef", SHIPPED), arms=1).save(tmp_path / "tiles.html")
    with tab(browser, **PHONE) as page:
        page.goto((tmp_path / "tiles.html").as_uri())
        page.tap("#play")
        swipe(page, (90, 600), (90, 300))
        wait_for(lambda: page.evaluate("scrollY") > 50, 20)
        expect(page.locator("#play")).to_be_in_viewport()


def test_zoomed_in_the_hand_and_the_goal_stay_in_the_picture(page, saved):
    page.goto(saved)
    page.select_option("#view", "0")
    seek(page, 100)
    far = greens(picture(page)).sum()
    for presses in (1, 1, 12):
        for _ in range(presses):
            page.locator(".view").press("+")
        for step in (100, 125, 150, 175):
            seek(page, step)
            pixels = picture(page)
            goal = greens(pixels)
            assert goal.sum() > far / 2
            assert blues(pixels).sum() > 20
            assert not goal[:, [0, -1]].any()
    assert goal.sum() > 3 * far


def test_the_scale_of_an_untrained_critics_map_has_digits(page, tmp_path):
    replay = Replay(ROOT / "results" / "published" / "snapshots" / "untrained.pth", arms=1)
    (tmp_path / "replay.html").write_text(replay.page(critic=True), "utf-8")
    page.goto((tmp_path / "replay.html").as_uri())
    seek(page, 3)
    shown = float(re.search(r"rises by (\S+)\.$", page.inner_text(".key"))[1])
    assert shown == pytest.approx(np.ptp(replay.critic_view().maps[3]), rel=0.06)


def test_it_plays_without_eval_and_can_be_read_without_scripts(browser, tmp_path):
    policy = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'"
    strict = f'<meta http-equiv="Content-Security-Policy" content="{policy}"><title>'
    replay, path = Replay(SHIPPED, arms=1), tmp_path / "strict.html"
    path.write_text(replay.page().replace("<title>", strict, 1), "utf-8")
    with tab(browser) as page:
        page.goto(path.as_uri())
        expect(page.locator("#status")).to_contain_text(re.compile("step [1-9]"))
        expect(page.get_by_role("alert")).to_be_hidden()
    with tab(browser, java_script_enabled=False) as page:
        page.goto(path.as_uri())
        expect(page.get_by_role("alert")).to_contain_text(f"{replay}. To play, this page needs")
        assert np.ptp(picture(page, "#alert").mean(2)) > 100  # its letters stand out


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
    expect(page.locator("h1")).to_have_text([f"ours: {name}", "other"])
    means = [
        f"mean {evaluate(actor, arms=20).score:.2f} over 20 arms" for actor in (SHIPPED, UNTRAINED)
    ]
    expect(page.locator(".mean")).to_have_text(means)
    assert page.locator("#made").count() == 0


class Placed(Playground):
    """Its goal starts to the right of the arm, where a drag can find it."""

    def advance(self, move):
        return super().advance(move if move.state else move.model_copy(update={"goal": (7.9, -1)}))


def test_a_finger_drags_the_goal_up_the_screen_and_does_not_scroll(browser):
    server = Server(Placed(UNTRAINED, goal_speed=0, goal_size=12))
    with tab(browser, [server.address], **PHONE) as page:
        page.goto(server.address)
        assert distances(page)[0] == 8
        box = page.locator("#scene").bounding_box()
        x, y = 0.85 * box["width"], box["y"] + 0.3 * box["height"]
        swipe(page, (x, y), (x, y - 110))
        wait_for(lambda: distances(page)[0] > 10, 20)
    server.stop()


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

        page.select_option("#actor", "ours: shipped")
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
        expect(page.locator("#play")).to_have_text("Play")
