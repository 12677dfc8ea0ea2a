"""Declare the learners' code as it is now to be the stock code.

Do so only once the tests hold the hand-derived update to it.
"""

from pathlib import Path

from ddpg.own import edits
from ddpg.support.files import write_atomically
from ddpg.support.sources import IMPORTED, source_digest

if __name__ == "__main__":
    rows = "".join(f'    "{k}": "{source_digest(IMPORTED[k].text)}",\n' for k in sorted(IMPORTED))
    about = '"""Digests of the shipped source, as `python -m tools.stock` wrote them."""'
    path = Path(edits.__file__).with_name("stock.py")
    write_atomically(path, f"{about}\n\nSTOCK = {{\n{rows}}}\n")
