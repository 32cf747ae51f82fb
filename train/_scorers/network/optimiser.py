"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each weight matrix's gradients.

It needs far fewer steps than Adam on these networks, and copes with correlated columns.
"""

import torch
from torch import Tensor

_MOMENTUM = 0.9
_SMOOTHING = 0.99
_MAX_ROTATED = 640


class Soap:
    """The optimiser of one parameter [members, rows, columns].

    `rotation` is the precision of the change of basis. With None there is none, which is AdamW.
    """

    def __init__(
        self, parameter: Tensor, *, rate: float, decay: float, rotation: torch.dtype | None = None
    ) -> None:
        self.parameter, self.rate, self.decay = parameter, rate, decay
        self.dtype = rotation or parameter.dtype
        self.n_steps = 0
        self.next_refresh = 1
        self.mean = torch.zeros_like(parameter)
        self.square = torch.zeros_like(parameter)
        n_members = len(parameter)
        self.moments = {
            axis: parameter.new_zeros(n_members, size, size)
            for axis, size in enumerate(parameter.shape)
            if rotation and axis and size <= _MAX_ROTATED
        }
        self.bases: dict[int, Tensor] = {}

    @torch.no_grad()
    def step(self, gradient: Tensor, schedule: float) -> None:
        self.n_steps += 1
        gradient = gradient.to(self.dtype)
        if self.n_steps < 20 or self.n_steps % 3 == 0:
            for axis, moment in self.moments.items():
                side = gradient if axis == 1 else gradient.mT
                moment.lerp_((side @ side.mT).float(), 0.04)
        if self.n_steps == self.next_refresh:
            self._refresh()
        rotated = self._rotate(gradient)
        self.mean.lerp_(rotated, 1 - _MOMENTUM)
        self.square.mul_(_SMOOTHING).addcmul_(rotated, rotated, value=1 - _SMOOTHING)
        update = self._rotate(self.mean / self.square.sqrt().add_(1e-8), back=True)
        unbias = (1 - _SMOOTHING**self.n_steps) ** 0.5 / (1 - _MOMENTUM**self.n_steps)
        rate = self.rate * schedule
        self.parameter.mul_(1 - rate * self.decay).sub_(update, alpha=rate * unbias)

    def _rotate(self, x: Tensor, *, back: bool = False) -> Tensor:
        x = x.to(self.dtype)
        for axis, basis in self.bases.items():
            basis = basis.mT if back else basis
            x = basis.mT @ x if axis == 1 else x @ basis
        return x.float()

    def _refresh(self) -> None:
        """Move each basis towards the eigenvectors by one power iteration, ever more seldom."""
        self.next_refresh += min(2 + self.n_steps // 2, 40)
        mean = self._rotate(self.mean, back=True)
        for axis, moment in self.moments.items():
            identity = torch.eye(moment.shape[1], device=moment.device)
            moment = moment / (moment.amax((1, 2), keepdim=True) + 1e-30) + 1e-6 * identity
            basis = self.bases.get(axis, identity).float()
            image = moment @ basis
            order = (basis * image).sum(1).argsort(dim=1, descending=True, stable=True)
            self.square = self.square.take_along_dim(order.unsqueeze(3 - axis), axis)
            basis = torch.linalg.qr(image.take_along_dim(order.unsqueeze(1), 2)).Q
            self.bases[axis] = basis.to(self.dtype)
        self.mean = self._rotate(mean)
