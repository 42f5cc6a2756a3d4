// Products of CSR rows with the weights of 32 tasks, stored side by side for each coordinate.
// A lane is a task, so a warp reads or writes one whole cache line for each entry of a row.

//
// All indices of a batch are loaded, then all weights, so that it waits for memory twice. Neither
// load may be conditional: the compiler would then finish each before it starts the next. Places
// past the end repeat the batch's first entry instead, and only their values are masked.

// Entries that a thread has in flight at once: as many as its registers hold.
constexpr int DEPTH = 16, ADD_DEPTH = 8;

HELPER int clamped(int place, int n) { return place < n ? place : 0; }

struct Rows {
    const Long* indptr;
    const int* indices;
    const float* data;

    // Sums every `stride`-th entry from `start` to `stop`, times this lane's weights.
    template <int depth = DEPTH>
    HELPER float dot(Long start, Long stop, int stride, const float* weights) const {
        float total = 0.0f;
        for (; start < stop; start += depth * stride) {
            const int n = smaller(stop - start, depth * stride);
            int places[depth];
            float held[depth];
#pragma unroll
            for (int j = 0; j < depth; j++) places[j] = indices[start + clamped(j * stride, n)];
#pragma unroll
            for (int j = 0; j < depth; j++) held[j] = weights[Long(places[j]) * LANES];
#pragma unroll
            for (int j = 0; j < depth; j++)
                total += held[j] * (j * stride < n ? data[start + j * stride] : 0.0f);
        }
        return total;
    }

    template <int depth = DEPTH>
    HELPER float dot(Long i, const float* weights) const {
        return dot<depth>(indptr[i], indptr[i + 1], 1, weights);
    }

    // Adds `step` times the same entries. A row's indices are distinct, so warps never meet. Loads
    // come before stores, or the compiler would make each wait for the last store.
    HELPER void add(Long start, Long stop, int stride, float step, float* weights) const {
        for (; start < stop; start += ADD_DEPTH * stride) {
            const int n = smaller(stop - start, ADD_DEPTH * stride);
            int places[ADD_DEPTH];
            float sums[ADD_DEPTH];
#pragma unroll
            for (int j = 0; j < ADD_DEPTH; j++) {
                const Long p = start + clamped(j * stride, n);
                places[j] = indices[p], sums[j] = data[p];
            }
#pragma unroll
            for (int j = 0; j < ADD_DEPTH; j++)
                sums[j] = step * sums[j] + weights[Long(places[j]) * LANES];
#pragma unroll
            for (int j = 0; j < ADD_DEPTH; j++)
                if (j * stride < n) weights[Long(places[j]) * LANES] = sums[j];
        }
    }
};
