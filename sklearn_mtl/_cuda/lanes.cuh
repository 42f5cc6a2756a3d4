// Products of CSR rows with the weights of 32 tasks, stored side by side for each coordinate.
// A lane is a task, so a warp reads or writes one whole cache line for each entry of a row.
//
// All indices of a batch are loaded, then all weights, so that it waits for memory twice. Neither
// load may be conditional: the compiler would then finish each before it starts the next. Places
// past the end repeat the batch's first entry instead, and only their values are masked.

// Entries that a thread has in flight at once: as many as its registers hold.
constexpr int DEPTH = 16, ADD_DEPTH = 8, HELD = 28;

HELPER int clamped(int place, int n) { return place < n ? place : 0; }

struct Span {
    Long start;
    int length;
};

struct Entry {
    int index;
    float value;
};

// A row's first entries, HELD for each warp, in shared memory. The warp loads all their weights at
// once, and holds them so that adding to them needs no second load.
struct Head {
    alignas(16) int indices[THREADS];
    alignas(16) float values[THREADS];

    HELPER void put(Entry entry) {
        indices[threadIdx.x] = entry.index, values[threadIdx.x] = entry.value;
    }

    HELPER float dot(const float* weights, float* held) const {
        const int first = warp() * LANES;
#pragma unroll
        for (int j = 0; j < HELD; j++) held[j] = weights[Long(indices[first + j]) * LANES];
        float total = 0.0f;
#pragma unroll
        for (int j = 0; j < HELD; j++) total += held[j] * values[first + j];
        return total;
    }

    HELPER void add(int n, float step, const float* held, float* weights) const {
        const int first = warp() * LANES;
#pragma unroll
        for (int j = 0; j < HELD; j++) {
            float* weight = weights + Long(indices[first + j]) * LANES;
            const float sum = held[j] + step * values[first + j];
            if (j < n) *weight = sum;
        }
    }
};

struct Rows {
    const Long* indptr;
    const int* indices;
    const float* data;

    HELPER Span span(Long i) const { return {indptr[i], int(indptr[i + 1] - indptr[i])}; }

    // Returns this thread's entry of the head. Past the end it is zero.
    HELPER Entry own_entry(Span span) const {
        const int place = warp() * HELD + lane();
        if (place >= span.length) return {0, 0.0f};
        return {indices[span.start + place], data[span.start + place]};
    }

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
