"""Digests of the shipped source, as `python -m tools.stock` wrote them."""

STOCK = {
    "ddpg.agent": "4a55e30b71f777ff",
    "ddpg.buffer": "eb02c2b980c9675c",
    "ddpg.envs.returns": "d691659b4cfe098d",
    "ddpg.inputs": "31dace827ced8990",
    "ddpg.learner": "bcf0338cb1d493d7",
    "ddpg.networks": "2529ea28486c06fb",
    "ddpg.noise": "436b626de5ae5faf",
    "ddpg.variants.exploring": "c1b7e48c48ddd521",
    "ddpg.variants.noises": "8c93b2a7fc58210c",
    "ddpg.variants.ppo": "52832154df3a9eb6",
    "ddpg.variants.replay": "3b0373fa68358dab",
    "ddpg.variants.td3": "c6de70c391faa1b4",
}
