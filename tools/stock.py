"""Declare the learners' code as it is now to be the stock code.

Do so only once the tests hold the hand-derived update to it.
"""

from ddpg.support.files import write_atomically
from ddpg.variants.edits import PACKAGE, on_disk

if __name__ == "__main__":
    rows = "".join(f'    "{file}": "{digest}",\n' for file, digest in on_disk().items())
    about = '"""Fingerprints of the stock code, as `python -m tools.stock` wrote them."""'
    write_atomically(PACKAGE / "variants" / "stock.py", f"{about}\n\nSTOCK = {{\n{rows}}}\n")
