"""A convolution with its batch norm and ReLU, of which the U-Nets are built."""

from torch import Tensor, nn


def layers(dimensions: int, inputs: int, outputs: int, size: int = 3, stride: int = 1) -> list[nn.Module]:
    convolution, norm = (nn.Conv2d, nn.BatchNorm2d) if dimensions == 2 else (nn.Conv3d, nn.BatchNorm3d)
    padding = (size - 1) // 2
    return [convolution(inputs, outputs, size, stride, padding, bias=False), norm(outputs), nn.ReLU(inplace=True)]


class Units(nn.Sequential):
    """One or more sets of `layers`. While training, a frozen norm is folded into its convolution, which is faster."""

    def forward(self, features: Tensor) -> Tensor:
        modules = list(self)
        if not self.training or modules[1].training:
            return super().forward(features)
        for convolution, norm in zip(modules[::3], modules[1::3], strict=True):
            gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
            weight = convolution.weight * gain.view(-1, *[1] * (convolution.weight.dim() - 1))
            features = convolution._conv_forward(features, weight, norm.bias - gain * norm.running_mean).relu_()
        return features
