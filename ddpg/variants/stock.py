"""Fingerprints of the stock code, as `python -m tools.stock` wrote them."""

STOCK = {
    "networks.py": "93f246e3a6b694f4",
    "noise.py": "508e368d027cc1d3",
    "buffer.py": "fd3cf20452a0443d",
    "agent.py": "7190526dcaacd90b",
    "learner.py": "c4a0a8f2c1a33562",
    "inputs.py": "b0ebf8ec5c47b1d3",
    "envs/returns.py": "61abfc0cd7aba7cc",
    "variants/td3.py": "cda1ff634851fa45",
    "variants/ppo.py": "e746a2ff1eeef9c8",
    "variants/noises.py": "889f5504585c65bb",
    "variants/mirrored.py": "c4f6834cda369fe4",
    "variants/scaled.py": "6237dc4517d015be",
    "variants/warmup.py": "d8d6a7c9c003d6a5",
    "variants/relabelled.py": "be1357e94ecde525",
    "variants/fading.py": "469200ceecfcc5e5",
}
