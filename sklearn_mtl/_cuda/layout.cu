// Between sparse matrices with a row for each task, and arrays of shape blocks x items x lanes.

#include "common.cuh"
#include "lanes.cuh"

// Writes CSR tasks x items into `out`, whose blocks are `width` tasks wide. A warp takes a task.
KERNEL scatter(const Long* indptr, const int* indices, const float* data, Long n_tasks,
               Long n_items, Long width, float* out) {
    const Long task = grid_warp();
    if (task >= n_tasks) return;
    out += task / width * n_items * width + task % width;
    for (Long p = indptr[task] + lane(); p < indptr[task + 1]; p += LANES)
        out[indices[p] * width] = data[p];
}

// Gives every row its negative cost, times the lane's share, in block blockIdx.y.
KERNEL fill_costs(const float* row_costs, Long n_rows, const float* shares, float* costs) {
    const Long block = blockIdx.y;
    const float share = shares[block * LANES + lane()];
    for (Long i = grid_warp(); i < n_rows; i += n_grid_warps())
        costs[(block * n_rows + i) * LANES + lane()] = row_costs[i] * share;
}

// Multiplies one block's costs by `factors`, which is groups x lanes.
KERNEL scale_costs(const int* row_groups, Long n_rows, const float* factors, float* costs) {
    for (Long i = grid_warp(); i < n_rows; i += n_grid_warps())
        costs[i * LANES + lane()] *= factors[Long(row_groups[i]) * LANES + lane()];
}

// Pruning, as in _engine/_pruning.py. Each warp takes a run of the readout's rows, which are one
// block's weights, and writes a row of an array of shape warps x lanes. Most of those rows have one
// entry, so they are read one entry at a time.
#define READOUT \
    const Long *indptr, const int *indices, const float *data, const float *reach, Long n_weights, \
    const float *coordinates

template <class Visitor>
HELPER void for_each_weight(Rows readout, Long n_weights, const float* coordinates, Visitor visit) {
    const Long stop = n_weights * (grid_warp() + 1) / n_grid_warps();
    for (Long j = n_weights * grid_warp() / n_grid_warps(); j < stop; j++)
        visit(j, readout.dot<1>(j, coordinates + lane()));
}

// Of the wave's block `active[blockIdx.y]`. `effects` is active x 2 x gridDim.x x lanes: the largest
// effect that each thread block saw, and the sum of their squares.
KERNEL measure_effects(READOUT, const int* active, Long n_coordinates, float* effects) {
    __shared__ float parts[2][MAX_WARPS][LANES];
    coordinates += active[blockIdx.y] * n_coordinates * LANES;
    float largest = 0.0f, squares = 0.0f;
    for_each_weight({indptr, indices, data}, n_weights, coordinates, [&](Long j, float weight) {
        const float effect = reach[j] < infinity() ? fabsf(weight) * reach[j] : 0.0f;
        largest = fmaxf(largest, effect), squares += effect * effect;
    });
    parts[0][warp()][lane()] = largest, parts[1][warp()][lane()] = squares;
    __syncthreads();
    if (warp() != 0) return;
    for (int w = 1; w < n_warps(); w++)
        largest = fmaxf(largest, parts[0][w][lane()]), squares += parts[1][w][lane()];
    effects += (2 * Long(blockIdx.y) * gridDim.x + blockIdx.x) * LANES + lane();
    effects[0] = largest, effects[gridDim.x * LANES] = squares;
}

// Advances `cursors` past the weights that stay, and writes those unless `values` is null.
KERNEL collect_weights(READOUT, const float* thresholds, Long* cursors, int* positions,
                       float* values) {
    Long cursor = cursors[grid_warp() * LANES + lane()];
    const float threshold = thresholds[lane()];
    for_each_weight({indptr, indices, data}, n_weights, coordinates, [&](Long j, float weight) {
        if (!(fabsf(weight) > threshold / reach[j])) return;
        if (values) positions[cursor] = j, values[cursor] = weight;
        cursor++;
    });
    cursors[grid_warp() * LANES + lane()] = cursor;
}
