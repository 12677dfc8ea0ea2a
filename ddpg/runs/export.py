"""An actor as an ONNX model, an optional extra."""

import logging
import warnings
from importlib.util import find_spec

import torch

from ..errors import UserError
from .actors import SavedActor


def to_onnx(actor: SavedActor) -> bytes:
    """From `observations`, raw and in a batch of any size, to `actions` in [-1, 1]."""
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise UserError('Exporting needs ONNX: pip install "ddpg-reacher[onnx]"')
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists what else is not installed
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                actor.network.eval(),
                (torch.zeros(3, actor.state_size),),
                input_names=["observations"],
                output_names=["actions"],
                dynamic_shapes=[{0: "batch"}],
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise UserError(f"torch cannot export the actor in {actor.path}: {cause}") from None
    assert program
    return program.model_proto.SerializeToString()
