"""Networks and arrays to and from ONNX files.

Norms are left unfolded and weights keep their names, so that a committed file is also a checkpoint.
"""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

ABSENT_LOGIT = -5.0


def write_network(network: nn.Module, example_shape: Sequence[int], path: Path) -> None:
    free = {axis: f"size{axis}" for axis in range(len(example_shape)) if axis != 1}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(*example_shape),),
            path,
            input_names=["input"],
            output_names=["output"],
            dynamic_axes={"input": free, "output": {axis: f"out{axis}" for axis in free}},
            opset_version=17,
            do_constant_folding=False,
            keep_initializers_as_inputs=True,  # Or equal weights, such as untrained norms, would be merged.
            dynamo=False,
        )
    model = onnx.load(path)
    del model.graph.input[1:]
    onnx.save(model, path)


def read_arrays(path: Path) -> dict[str, Tensor]:
    return {
        array.name: torch.tensor(numpy_helper.to_array(array)).float() for array in onnx.load(path).graph.initializer
    }


def widen_head(arrays: dict[str, Tensor], outputs: int) -> None:
    """Output channels that a file lacks start by finding nothing."""
    weight = arrays["head.weight"]
    added = outputs - len(weight)
    arrays["head.weight"] = torch.cat([weight, torch.zeros(added, *weight.shape[1:])])
    arrays["head.bias"] = torch.cat([arrays["head.bias"], torch.full([added], ABSENT_LOGIT)])


def read_network(network: nn.Module, path: Path) -> None:
    arrays = read_arrays(path)
    if "head.bias" in arrays:
        widen_head(arrays, len(network.state_dict()["head.bias"]))
    missing = network.load_state_dict(arrays, strict=False).missing_keys
    if missing:
        raise SystemExit(f"{path} lacks the weights {missing}.")


def write_arrays(arrays: Mapping[str, Tensor], path: Path) -> None:
    """A graph with no nodes: the product needs no second format for named arrays."""
    tensors = [numpy_helper.from_array(array.detach().cpu().numpy(), name) for name, array in arrays.items()]
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], path.stem, [], [], tensors)), path)
