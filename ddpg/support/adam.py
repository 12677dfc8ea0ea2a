"""torch's Adam, without its wrappers for `torch.compile`, which take seconds to import."""

from inspect import unwrap

import torch

_stock = torch.optim.Adam


class Adam(torch.optim.Adam):
    add_param_group = unwrap(_stock.add_param_group)
    state_dict = unwrap(_stock.state_dict)
    load_state_dict = unwrap(_stock.load_state_dict)
    zero_grad = unwrap(_stock.zero_grad)
    step = torch.no_grad()(unwrap(_stock.step))
