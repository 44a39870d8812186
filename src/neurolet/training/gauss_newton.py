"""The Gauss-Newton estimate of a loss's curvature, JᵀJ, added up block by block."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from neurolet.kernels import layout
from neurolet.kernels.layout import PIECE
from neurolet.network.derivatives import ParameterJacobian
from neurolet.network.examples import Examples
from neurolet.network.network import Network
from neurolet.network.slopes import output_slopes
from neurolet.parallel import Team, Threaded, count_threads
from neurolet.training.blas import one_blas_thread

MAX_PARAMETERS = 5_000
LOSSES = (layout.SQUARED, layout.BINARY, layout.MULTICLASS, layout.POISSON, layout.TWEEDIE)
WORK_TO_SHARE = 20_000_000  # multiplications in a block that make another thread pay
MEMORY_FOR_THREADS = 1 << 29  # bytes; each thread has a matrix of its own


class GaussNewton(Threaded):
    """The curvature of the mean loss by the parameters marked in `movable`. Use it in a `with`.

    For squared error it is 2 JᵀJ / (rows × outputs), where J holds each output's derivatives in
    each row; for the likelihoods it is Fisher's information. The matching Jᵀe is the gradient,
    which `Engine.gradient` gives. `rule` names the caller in errors.
    """

    def __init__(
        self,
        net: Network,
        examples: Examples,
        movable: np.ndarray,
        n_jobs: int | None = 1,
        rule: str = "Levenberg-Marquardt",
    ) -> None:
        size = self.size = int(np.count_nonzero(movable))
        if examples.goal.loss not in LOSSES:
            raise ValueError(
                f"{rule} cannot take loss={examples.loss.name!r}: use 'squared_error', "
                "'cross_entropy' or a deviance, or train by 'lbfgs', 'rprop' or 'adam'"
            )
        if size > MAX_PARAMETERS:
            raise ValueError(
                f"{rule} takes at most {MAX_PARAMETERS:,} parameters, but this network has "
                f"{size:,}, whose curvature matrix alone would fill {8 * size**2 / 1e6:,.0f} MB: "
                "use a smaller network, or train by 'lbfgs' or 'adam'"
            )
        self.net = net
        self.examples = examples
        self._blocks = np.array_split(np.arange(examples.n_rows), -(-examples.n_rows // PIECE))
        most_rows = len(self._blocks[0])
        n_threads = 1
        if most_rows * size**2 > WORK_TO_SHARE:
            room = MEMORY_FOR_THREADS // (8 * size**2)
            n_threads = min(count_threads(n_jobs), len(self._blocks), room)
        self._jacobians = [ParameterJacobian(net, movable, most_rows) for _ in range(n_threads)]
        self._products = np.empty((n_threads, size, size))
        self.team = Team(n_threads)

    def matrix(self) -> np.ndarray:
        """The curvature at the network's present parameters: (size, size), float64, symmetric."""
        total = np.zeros((self.size, self.size))
        n_threads = self.team.size
        with one_blas_thread():
            for root in self._roots():
                for first in range(0, len(self._blocks), n_threads):
                    blocks = self._blocks[first : first + n_threads]
                    self.team.run(partial(self._multiply, blocks, root), abort=lambda: None)
                    for product in self._products[: len(blocks)]:  # in one order, whatever n_jobs
                        total += product
        return total

    def _multiply(self, blocks: list[np.ndarray], root: np.ndarray, thread: int) -> None:
        if thread < len(blocks):
            jacobian = self._jacobians[thread](self.examples, blocks[thread], root)
            # NumPy sees that the factors are one array, and computes only half (BLAS's syrk)
            np.matmul(jacobian, jacobian.T, out=self._products[thread])

    def _roots(self) -> Iterator[np.ndarray]:
        """For each output, a vector a row. Their outer products add up to ∂²loss/∂sums²."""
        net = self.net
        examples = self.examples
        loss = examples.goal.loss
        n_outputs = net.sizes[-1]
        shares = (examples.weights[:, None] if len(examples.weights) else 1) / examples.n_rows
        if net.output == "linear":
            curvatures = np.full((examples.n_rows, n_outputs), 2.0)
        else:
            curvatures = outputs = net.predict(examples.X, n_jobs=1)
            if loss == layout.SQUARED:
                curvatures = 2 * output_slopes(net, examples.X) ** 2
            elif loss == layout.BINARY:
                curvatures = outputs * (1 - outputs)
            elif loss == layout.TWEEDIE:
                curvatures = outputs ** (2 - examples.loss.power)
        softmax = loss == layout.MULTICLASS
        roots = np.sqrt(curvatures * shares / (1 if softmax else n_outputs))
        for k, unit in enumerate(np.eye(n_outputs)):
            yield (roots[:, k, None] * (unit - outputs if softmax else unit)).astype(net.dtype)


def cholesky(matrix: np.ndarray, diagonal: np.ndarray | float) -> np.ndarray | None:
    """The lower factor of a symmetric matrix plus a diagonal, or None if that is not definite."""
    from scipy.linalg.lapack import dpotrf  # slow to import

    total = matrix.copy()
    total.flat[:: len(total) + 1] += diagonal
    factor, failed = dpotrf(total.T, lower=True, overwrite_a=True)
    return None if failed else factor


def solve(factor: np.ndarray, vector: np.ndarray) -> np.ndarray:
    from scipy.linalg.lapack import dpotrs

    return dpotrs(factor, vector, lower=True)[0]
