"""The three kinds of gate, and a tree of them. Each is fitted to soft counts: (rows, branches), none negative."""

import numpy as np
from numpy.random import RandomState
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from picosla.tables.table import Floats

_STEPS = 12  # of L-BFGS in each M-step of EM, which starts from the last one's weights


class Softmax:
    """A perceptron with a softmax output, behind a layer of `hidden` tanh units if there are any."""

    def __init__(self, hidden: int, alpha: float, rng: RandomState) -> None:
        self._hidden, self._alpha, self._seed = hidden, alpha, rng.randint(1 << 31)
        self._layers: list[Floats] = []  # each has its biases in its last row

    def fit(self, inputs: Floats, counts: Floats) -> None:
        if not self._layers:
            width = inputs.shape[1]
            first = np.random.default_rng(self._seed).normal(0, 1 / np.sqrt(width), (width + 1, self._hidden))
            self._layers = [first] * bool(self._hidden) + [np.zeros(((self._hidden or width) + 1, counts.shape[1]))]
        totals = counts.sum(axis=1, keepdims=True)

        def cost(flat: Floats) -> tuple[float, Floats]:
            self._unpack(flat)
            seen, logs = self._forward(inputs)
            error = np.exp(logs) * totals - counts
            slopes = [seen.T @ error, error.sum(axis=0)]
            if self._hidden:
                error = (error @ self._layers[1][:-1].T) * (1 - seen**2)
                slopes = [inputs.T @ error, error.sum(axis=0), *slopes]
            value = self._alpha * flat @ flat / 2 - (counts * logs).sum()
            return value, self._alpha * flat + np.concatenate([slope.ravel() for slope in slopes])

        start = np.concatenate([layer.ravel() for layer in self._layers])
        self._unpack(minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}).x)

    def log_weights(self, inputs: Floats) -> Floats:
        return self._forward(inputs)[1]

    def _unpack(self, flat: Floats) -> None:
        parts = np.split(flat.copy(), [self._layers[0].size])
        self._layers = [part.reshape(layer.shape) for part, layer in zip(parts, self._layers, strict=False)]

    def _forward(self, inputs: Floats) -> tuple[Floats, Floats]:
        first, last = self._layers[0], self._layers[-1]
        seen = np.tanh(inputs @ first[:-1] + first[-1]) if self._hidden else inputs
        return seen, _normalised(seen @ last[:-1] + last[-1])


class Gaussian:
    """Soft ellipsoids (Xu, Jordan and Hinton), in closed form."""

    def fit(self, inputs: Floats, counts: Floats) -> None:
        self._kernels, identity = [], np.eye(inputs.shape[1])
        for shares in counts.T:
            total = shares.sum() + 1e-6
            centre = shares @ inputs / total
            # A prior worth one row of unit variance keeps the kernel from collapsing onto a point.
            covariance = (((inputs - centre).T * shares) @ (inputs - centre) + identity) / (total + 1)
            root = solve_triangular(cholesky(covariance), identity)
            self._kernels.append((centre, root, np.log(total) + np.log(np.diag(root)).sum()))

    def log_weights(self, inputs: Floats) -> Floats:
        logs = [height - (((inputs - centre) @ root) ** 2).sum(axis=1) / 2 for centre, root, height in self._kernels]
        return _normalised(np.column_stack(logs))


class GateTree:
    """Jordan and Jacobs's hierarchy: a leaf's weight is the product of the gates above it."""

    def __init__(self, kind: str, branches: int, depth: int, hidden: int, alpha: float, rng: RandomState) -> None:
        self._gate = Gaussian() if kind == "gaussian" else Softmax(hidden * (kind == "multilayer"), alpha, rng)
        self._branches = branches
        self._below = [GateTree(kind, branches, depth - 1, hidden, alpha, rng) for _ in range(branches * (depth > 1))]

    def fit(self, inputs: Floats, counts: Floats) -> None:
        grouped = counts.reshape(len(counts), self._branches, -1)
        self._gate.fit(inputs, grouped.sum(axis=2))
        for branch, tree in enumerate(self._below):
            tree.fit(inputs, grouped[:, branch])

    def log_weights(self, inputs: Floats) -> Floats:
        own = self._gate.log_weights(inputs)
        if not self._below:
            return own
        return np.hstack([own[:, [branch]] + tree.log_weights(inputs) for branch, tree in enumerate(self._below)])


def _normalised(logs: Floats) -> Floats:
    logs = logs - logs.max(axis=1, keepdims=True)
    return logs - np.log(np.exp(logs).sum(axis=1, keepdims=True))
