"""Blocks of tasks from start to finish on the card, in waves that fit its memory."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp
from joblib import delayed
from sklearn.utils import gen_batches

from .._cuda import (
    LANES,
    MAX_GRID_HEIGHT,
    MAX_WARPS,
    DeviceArray,
    empty,
    free_memory,
    groups,
    launch,
    make_room,
    release_memory,
    training_pays,
    upload,
    upload_csr,
    zeros,
)
from .._runtime import Array, Sparse, index_dtype, offsets, run_jobs
from . import _lanes
from ._block import Cancellation, Progress, Settings, Solution, finish_block, lay_out
from ._design import Design
from ._losses import LOSSES
from ._tasks import Tasks
from ._wave import Wave, block_bytes, effect_sharers, sharers

#: The rest is for a block's pruned weights and for the sparse inputs of a wave.
_WAVE_SHARE = 0.85


def gains_from_card(design: Design, n_blocks: int) -> bool:
    """Dense or unscaled columns never do: only the host has the methods that they need."""
    if not sp.issparse(design.split.rows) or design.split.is_unscaled:
        return False
    return training_pays(n_blocks, design.shape[0], design.matrix.nnz)


def solve_on_card(
    design: Design,
    blocks: Sequence[Tasks],
    settings: Settings,
    seeds: Array,
    cancellation: Cancellation,
    n_jobs: int | None,
) -> Iterator[Solution]:
    """Yield each block's solution. ``n_jobs`` is for Newton's method, which runs on the host."""
    make_room(np.inf)  # Waves take all the memory that there is.
    release_memory()
    by_row = upload(design.squared_norms, np.float32), upload(design.split.values, np.float32)
    rows = *upload_csr(design.matrix), *by_row
    readout = *upload_csr(design.readout), upload(design.reach, np.float32), len(design.used)

    def solve_wave(blocks: Sequence[Tasks], seeds: Array) -> Iterator[Solution]:
        progress = [Progress(design, tasks, settings) for tasks in blocks]
        wave = Wave(design, rows, blocks, LOSSES[settings.loss], progress[0].tol, seeds)

        everyone = active = np.arange(len(blocks))
        while len(active):
            wave.iterate(active)
            _, signals = _effects(design, readout, wave.coordinates, active)
            goes_on = [
                progress[b].goes_on(wave.passes[b], wave.gaps[b], signal)
                for b, signal in zip(active, signals.max(axis=1), strict=True)
            ]
            active = active[goes_on]
        wave.finish()
        largest, _ = _effects(design, readout, wave.coordinates, everyone)
        thresholds = settings.prune * np.minimum(largest, 1)

        stalled = [number for number, block in enumerate(progress) if not block.is_solved]
        # A generator, so that the host holds the coordinates of a few blocks only.
        jobs = (
            delayed(_finish_on_host)(
                design, blocks[b], settings, wave.coordinates[b].get(), progress[b], cancellation
            )
            for b in stalled
        )
        finished = run_jobs(jobs, n_jobs)
        for number, (tasks, block) in enumerate(zip(blocks, progress, strict=True)):
            if block.is_solved:
                coordinates = wave.coordinates[number]
                weights = _prune(design, readout, coordinates, tasks, thresholds[number])
                yield Solution(weights, block.n_iter, block.gaps[: len(tasks)])
            else:
                yield next(finished)
        yield from finished  # Nothing is left, but joblib releases its workers at the end.

    for span in _waves(len(blocks), block_bytes(design, blocks[0].prior is not None)):
        yield from solve_wave(blocks[span], seeds[span])
        release_memory()


def _waves(n_blocks: int, block_bytes: int) -> Iterator[slice]:
    """Cut the blocks into the fewest waves that fit, of even size."""
    free = int(_WAVE_SHARE * free_memory())
    if block_bytes > free:
        raise MemoryError(
            f"Training {LANES} classes at a time needs {block_bytes / 2**20:,.1f} MiB of GPU "
            f"memory beside X, and {free / 2**20:,.1f} MiB can be had. Use device='cpu'."
        )
    n_waves = groups(n_blocks, min(free // block_bytes, MAX_GRID_HEIGHT))
    return gen_batches(n_blocks, groups(n_blocks, n_waves))


def _finish_on_host(
    design: Design,
    tasks: Tasks,
    settings: Settings,
    coordinates: Array,
    progress: Progress,
    cancellation: Cancellation,
) -> Solution:
    block = lay_out(design, tasks, settings)
    lanes = _lanes.zeros(len(coordinates), block.costs.shape[1])
    lanes[:] = coordinates[:, : lanes.shape[1]]
    return finish_block(design, tasks, block, settings, lanes, progress, cancellation)


def _effects(
    design: Design, readout: tuple[DeviceArray, ...], coordinates: DeviceArray, active: Array
) -> tuple[Array, Array]:
    """Return the largest effect and the squared signal, as a wave's ``active`` blocks x lanes."""
    grid = effect_sharers(design), len(active)
    effects = empty((len(active), 2, grid[0], LANES))
    arguments = coordinates, upload(active, np.int32), coordinates.shape[1], effects
    launch("layout", "measure_effects", grid, MAX_WARPS, *readout, *arguments)
    largest, squares = effects.get().swapaxes(0, 1)
    return largest.max(axis=1, initial=0), squares.sum(axis=1)


def _prune(
    design: Design,
    readout: tuple[DeviceArray, ...],
    coordinates: DeviceArray,
    tasks: Tasks,
    thresholds: Array,
) -> Sparse:
    """Return one block's weights as the engine's `pruned_weights` does, with the prior added."""
    grid = (sharers(len(design.used)),)
    counts = zeros((grid[0] * MAX_WARPS, LANES), np.int64)
    inputs = *readout, coordinates, upload(thresholds, np.float32)

    def collect(*outputs: DeviceArray) -> None:
        launch("layout", "collect_weights", grid, MAX_WARPS, *inputs, *outputs)

    collect(counts, None, None)
    counts = counts.get().T  # A lane's weights lie end to end, warp after warp.
    starts = counts.cumsum().reshape(counts.shape) - counts
    positions, values = empty(int(counts.sum()), np.int32), empty(int(counts.sum()))
    collect(upload(starts.T, np.int64), positions, values)
    index = index_dtype(design.n_weights, counts.sum())
    indices: Array = design.used[positions.get()].astype(index)
    indptr: Array = offsets(counts.sum(axis=1)[: len(tasks)]).astype(index)
    weights = sp.csr_array((values.get(), indices, indptr), (len(tasks), design.n_weights))
    return weights if tasks.prior is None else weights + tasks.prior
