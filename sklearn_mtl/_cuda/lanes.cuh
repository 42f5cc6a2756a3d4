// Products of CSR rows with the weights of 32 tasks, stored side by side for each coordinate.
// A lane is a task, so a warp reads or writes one whole cache line for each entry of a row.

// Entries that a thread has in flight at once: as many as its registers hold.
constexpr int DEPTH = 16, ADD_DEPTH = 8;

struct Rows {
    const Long* indptr;
    const int* indices;
    const float* data;

    // Sums every `stride`-th entry from `start` to `stop`, times this lane's weights.
    HELPER float dot(Long start, Long stop, int stride, const float* weights) const {
        float total = 0.0f;
        for (; start < stop; start += DEPTH * stride) {
            const int n = smaller(stop - start, DEPTH * stride);
            float held[DEPTH];
#pragma unroll
            for (int j = 0; j < DEPTH; j++)
                held[j] = j * stride < n ? weights[Long(indices[start + j * stride]) * LANES] : 0;
#pragma unroll
            for (int j = 0; j < DEPTH; j++)
                if (j * stride < n) total += held[j] * data[start + j * stride];
        }
        return total;
    }

    HELPER float dot(Long i, const float* weights) const {
        return dot(indptr[i], indptr[i + 1], 1, weights);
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
                places[j] = j * stride < n ? indices[start + j * stride] : -1;
                sums[j] = j * stride < n ? step * data[start + j * stride] : 0.0f;
            }
#pragma unroll
            for (int j = 0; j < ADD_DEPTH; j++)
                if (places[j] >= 0) sums[j] += weights[Long(places[j]) * LANES];
#pragma unroll
            for (int j = 0; j < ADD_DEPTH; j++)
                if (places[j] >= 0) weights[Long(places[j]) * LANES] = sums[j];
        }
    }
};
