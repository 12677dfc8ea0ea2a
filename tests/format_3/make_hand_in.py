"""How this hand-in was made, with the release that wrote format 3. Its pictures are left out."""

import re
from pathlib import Path

from ddpg import write_report

TESTS = Path(__file__).parent.parent
OUT = TESTS / "format_3" / "hand-in"

report = write_report(TESTS / "format_2" / "default", OUT)
text = report.read_text("utf-8")
for words in ("It hardly rose, in one episode.", "I chose *small* networks.", "Next: wider ones."):
    text = re.sub(r"> \*\*Your turn.*", words, text, count=1)
text = text.replace("in degrees a tick. |\n", "in degrees a tick. |\nTyped under the table.\n")
text = text.replace("(curve.png)\n", "(curve.png)\nTyped under the curve.\n")
report.write_text(text, "utf-8")
write_report(TESTS / "format_2" / "pendulum", OUT)  # which leaves the first run's table standing
for picture in OUT.glob("*.png"):
    picture.unlink()
