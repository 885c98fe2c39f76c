"""torchvision's classifiers lower, from both of torch's exporters, to programs that compute what torch does."""

import numpy as np
import programs
import pytest
import torch
import torchvision


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("name", ["resnet18", "alexnet", "vgg11", "mobilenet_v2"])
def test_classifier(opscope, tmp_path, name, dynamo):
    torch.manual_seed(0)
    network, image = torchvision.models.get_model(name), torch.randn(2, 3, 224, 224)
    with torch.no_grad():
        # Untrained statistics would let the signal fade, and any result pass.
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        network(image)
        expected = network.eval()(image).numpy()
    torch.onnx.export(network, (image,), tmp_path / "model.onnx", input_names=["image"], dynamo=dynamo)
    opscope("lower", tmp_path / "model.onnx", "-o", tmp_path / "program")
    (got,) = programs.run(tmp_path / "program", {"image": image.numpy()})
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-2 * np.abs(expected[0] - expected[1]).max())
