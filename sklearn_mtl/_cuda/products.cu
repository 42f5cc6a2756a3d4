// Products of queries with targets, and the best targets of each query. _products.py has the plan.
// Real is float or double. A product's terms are added in an order that depends on the query alone,
// so equal targets tie exactly.

#include "common.cuh"

// Targets in a tile, whose running products fit in shared memory.
constexpr int TILE = 4096;
// Lists, or products, that a thread loads before it waits for the first.
constexpr int AHEAD = 4;

// The arrays of a CSR matrix with n_major rows. With `by_feature`, those rows are the features.
// `slots` holds the dense column of each frequent feature, and -1 for the others.
#define ENTRIES \
    const Long *indptr, const int *indices, const Real *data, Long n_major, Long by_feature, \
    const int *slots

// Calls visit(row, feature, position). A warp takes a row of the CSR matrix.
template <class Visitor>
HELPER void for_each_entry(const Long* indptr, const int* indices, Long n_major, bool by_feature,
                           Visitor visit) {
    const Long major = grid_warp();
    if (major >= n_major) return;
    for (Long p = indptr[major] + lane(); p < indptr[major + 1]; p += LANES)
        visit(by_feature ? indices[p] : major, by_feature ? major : indices[p], p);
}

// Copies the frequent features into `dense`, which must be zero.
KERNEL gather_frequent(ENTRIES, Long n_slots, Real* dense) {
    for_each_entry(indptr, indices, n_major, by_feature, [&](Long row, Long feature, Long p) {
        if (slots[feature] >= 0) dense[row * n_slots + slots[feature]] = data[p];
    });
}

// A counting sort of the other entries into a list for each tile and feature. With `values` null,
// this counts them in `bounds`. Given the counts' running sums, it fills each list from its end,
// which leaves the starts in `bounds`. The order within a list varies, and affects no sum.
KERNEL post(ENTRIES, Long n_features, ULong* bounds, unsigned short* posted, Real* values) {
    for_each_entry(indptr, indices, n_major, by_feature, [&](Long row, Long feature, Long p) {
        if (slots[feature] >= 0) return;
        const Long list = row / TILE * n_features + feature;
        const ULong end = atomicAdd(bounds + list, ULong(values ? -1 : 1));
        if (values) posted[end - 1] = row % TILE, values[end - 1] = data[p];
    });
}

// What one instruction loads from shared memory.
constexpr int PACKED = 16 / sizeof(Real);
struct alignas(16) Pack {
    Real at[PACKED];
};

// Sets out = queries @ targets.T + bias. A library's product need not add each target's terms in
// the same order. THREADS threads take SPAN x SPAN products, EACH x EACH each.
WIDE_KERNEL dense_product(const Real* queries, Long n_queries, const Real* targets, Long n_targets,
                          Long width, const Real* bias, Real* out) {
    constexpr int SIDE = 16, EACH = 2 * PACKED, SPAN = SIDE * EACH;
    // Features x rows. The padding spreads a column of either array over the banks.
    __shared__ Pack left[SIDE][2 * SIDE + 1], right[SIDE][2 * SIDE + 1];
    const int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;
    const Long first_query = Long(blockIdx.y) * SPAN, first_target = Long(blockIdx.x) * SPAN;
    // The row of the span behind number `a` of the thread at `place`.
    auto row = [](int place, int a) { return (place + a / PACKED * SIDE) * PACKED + a % PACKED; };
    auto fetch = [&](const Real* rows, Long first_row, Long n_rows, Long feature, Pack* packs) {
        const int n_left = smaller(n_rows - first_row, SPAN);
        rows += first_row * width + feature;
#pragma unroll
        for (int a = 0; a < EACH; a++)
            packs[a / PACKED].at[a % PACKED] =
                row(y, a) < n_left && feature < width ? rows[ULong(width) * row(y, a)] : 0;
    };

    Real sums[EACH][EACH] = {};
    for (Long first = 0; first < width; first += SIDE) {
        Pack l[2], r[2];
        fetch(queries, first_query, n_queries, first + x, l);
        fetch(targets, first_target, n_targets, first + x, r);
        __syncthreads();
        left[x][y] = l[0], left[x][y + SIDE] = l[1], right[x][y] = r[0], right[x][y + SIDE] = r[1];
        __syncthreads();
#pragma unroll
        for (int f = 0; f < SIDE; f++) {
            l[0] = left[f][y], l[1] = left[f][y + SIDE];
            r[0] = right[f][x], r[1] = right[f][x + SIDE];
#pragma unroll
            for (int a = 0; a < EACH; a++) {
#pragma unroll
                for (int b = 0; b < EACH; b++)
                    sums[a][b] += l[a / PACKED].at[a % PACKED] * r[b / PACKED].at[b % PACKED];
            }
        }
    }
    // Read first, or each would wait for the store before it.
    Real biases[EACH];
#pragma unroll
    for (int b = 0; b < EACH; b++)
        biases[b] = bias ? bias[smaller(first_target + row(x, b), n_targets - 1)] : 0;
#pragma unroll
    for (int a = 0; a < EACH; a++) {
#pragma unroll
        for (int b = 0; b < EACH; b++) {
            const Long q = first_query + row(y, a), t = first_target + row(x, b);
            if (q < n_queries && t < n_targets) out[q * n_targets + t] = sums[a][b] + biases[b];
        }
    }
}

// Adds the products over the posted features, for query blockIdx.x and tile blockIdx.y. A list
// names each target once, so its threads never meet, and a barrier parts it from the next list.
KERNEL add_sparse_product(const Long* indptr, const int* indices, const Real* data, Long n_features,
                          const ULong* bounds, const unsigned short* posted, const Real* values,
                          Long n_targets, Real* out) {
    __shared__ Real sums[TILE], factors[THREADS];
    __shared__ ULong starts[THREADS];
    __shared__ int lengths[THREADS];
    const Long query = blockIdx.x, tile = blockIdx.y, stop = indptr[query + 1];
    const int size = smaller(TILE, n_targets - tile * TILE), me = threadIdx.x, step = blockDim.x;
    bounds += tile * n_features, out += query * n_targets + tile * TILE;

    for (int t = me; t < size; t += step) sums[t] = out[t];
    for (Long first = indptr[query]; first < stop; first += step) {
        // Look up many lists at once, so that their cache misses overlap.
        const int n_lists = smaller(step, stop - first);
        if (me < n_lists) {
            const ULong* list = bounds + indices[first + me];
            starts[me] = list[0], lengths[me] = list[1] - list[0], factors[me] = data[first + me];
            if (list[0] < list[1]) prefetch(posted + list[0]), prefetch(values + list[0]);
        }
        __syncthreads();
        for (int group = 0; group < n_lists; group += AHEAD) {
            // Most lists have at most one entry for each thread.
            int length[AHEAD], target[AHEAD] = {};
            Real value[AHEAD] = {};
#pragma unroll
            for (int a = 0; a < AHEAD; a++) {
                const int j = group + a;
                length[a] = j < n_lists ? lengths[j] : 0;
                if (me < length[a])
                    target[a] = posted[starts[j] + me], value[a] = values[starts[j] + me];
            }
#pragma unroll
            for (int a = 0; a < AHEAD; a++) {
                const int j = group + a;
                if (!length[a]) continue;
                if (me < length[a]) sums[target[a]] += factors[j] * value[a];
                for (int p = me + step; p < length[a]; p += step)
                    sums[posted[starts[j] + p]] += factors[j] * values[starts[j] + p];
                __syncthreads();
            }
        }
        __syncthreads();
    }
    for (int t = me; t < size; t += step) out[t] = sums[t];
}

struct Candidate {
    double value;
    int column;

    HELPER bool beats(Candidate other) const {
        return value > other.value || (value == other.value && column < other.column);
    }
};

// Ranks the k best targets of query blockIdx.x: by their products or, given norms, by Tanimoto
// similarity. Target `first_self + query` comes last. Each thread holds the best of its own
// columns, and looks for its next best only when that one has been taken.
KERNEL select_best(const Real* products, Long n_targets, const double* query_norms,
                   const double* norms, Long first_self, Long k, double* values, int* columns) {
    __shared__ double warp_values[MAX_WARPS];
    __shared__ int warp_columns[MAX_WARPS];
    const Long query = blockIdx.x;
    const double query_norm = norms ? query_norms[query] : 0.0;
    auto best_after = [&](Candidate taken) {
        Candidate best = {-infinity(), 0x7FFFFFFF};
        for (Long first = threadIdx.x; first < n_targets; first += AHEAD * blockDim.x) {
            // Past the end the first column is repeated, which changes no maximum.
            auto column = [&](int a) {
                return first + a * blockDim.x < n_targets ? first + a * blockDim.x : first;
            };
            double dots[AHEAD], target_norms[AHEAD];
#pragma unroll
            for (int a = 0; a < AHEAD; a++) {
                dots[a] = products[query * n_targets + column(a)];
                target_norms[a] = norms ? norms[column(a)] : 0.0;
            }
#pragma unroll
            for (int a = 0; a < AHEAD; a++) {
                double value = dots[a];
                if (norms) value /= query_norm + target_norms[a] - value;
                if (value != value || column(a) == first_self + query) value = -infinity();
                const Candidate candidate = {value, int(column(a))};
                if (taken.beats(candidate) && candidate.beats(best)) best = candidate;
            }
        }
        return best;
    };

    Candidate mine = best_after({infinity(), -1});
    for (Long rank = 0; rank < k; rank++) {
        Candidate best = mine;
        for (int bit = 1; bit < LANES; bit *= 2) {
            const Candidate other = {exchange(best.value, bit), exchange(best.column, bit)};
            if (other.beats(best)) best = other;
        }
        if (lane() == 0) warp_values[warp()] = best.value, warp_columns[warp()] = best.column;
        __syncthreads();
        for (int w = 0; w < n_warps(); w++) {
            const Candidate other = {warp_values[w], warp_columns[w]};
            if (other.beats(best)) best = other;
        }
        if (best.column == mine.column) {
            values[query * k + rank] = best.value, columns[query * k + rank] = best.column;
            mine = best_after(best);
        }
        __syncthreads();
    }
}
