"""Plot the two published recipes on the simulator beside their authors' curves from Unity."""

import argparse
from pathlib import Path

from ddpg_lab.study import Results
from ddpg_lab.support.figures import panels, to_png
from ddpg_lab.support.files import read_json, write_atomically

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="the folder of reference data")
    published = read_json(parser.parse_args().reference / "unity_curves.json")
    ours = Results.read("studies/presets").variants | Results.read("studies/deep-critic").variants
    figure, row = panels(len(published), height=3.6)
    for axes, (name, theirs) in zip(row, published.items(), strict=True):
        curves = {
            "built-in simulator, seed 0": ours[name][0].scores,
            f"Unity, by {theirs['source'].split('/')[0]}": theirs["scores"],
        }
        for label, scores in curves.items():
            axes.plot(range(1, len(scores) + 1), scores, label=label)
        axes.axhline(30, color="black", ls="--", lw=1)
        axes.set(title=name, ylabel="training score", ylim=(0, 41))
        axes.legend(loc="lower right")
    write_atomically(Path("results/beside_unity.png"), to_png(figure))
