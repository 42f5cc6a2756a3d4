// Dual coordinate ascent on a wave of blocks of 32 tasks. _engine/_dual.py describes the method and
// _engine/_sweeps.py has these kernels' counterparts.
//
// Thread blocks with the same blockIdx.y work on the block of tasks `active[blockIdx.y]`. Kernels
// that change the coordinates have only one such thread block, so there are no atomics, and sums
// always run in the same order.

#include "common.cuh"
#include "lanes.cuh"
#include "losses.cuh"

// The first arguments of the kernels that read rows. `offsets` is null if there is no prior.
#define WAVE \
    const int *active, const Long *indptr, const int *indices, const float *data, \
    const float *squared_norms, const float *heavy_values, Long n_heavy, Long n_rows, \
    Long n_coordinates, Long loss, const float *costs, float *offsets, float *duals, \
    float *coordinates, float *lags, float *row_gaps, float *row_stiffness

// This thread's share of those arguments.
#define THIS_BLOCK \
    Block{active[blockIdx.y], n_rows, {indptr, indices, data}, squared_norms, {int(loss)}, \
          costs, offsets, duals, \
          coordinates + active[blockIdx.y] * n_coordinates * LANES + lane(), row_gaps, \
          row_stiffness, heavy_values, n_heavy, \
          lags + active[blockIdx.y] * n_heavy * LANES + lane()}

// As in _engine/_heavy.py.
constexpr int MAX_HEAVY = 4;

// A number for each heavy coordinate, and zeros after them. Of fixed size, to stay in registers.
struct Heavy {
    float at[MAX_HEAVY];

    HELPER static Heavy read(const float* first, Long stride, Long n_heavy) {
        Heavy heavy;
        for (int h = 0; h < MAX_HEAVY; h++) heavy.at[h] = h < n_heavy ? first[h * stride] : 0.0f;
        return heavy;
    }

    HELPER float dot(const Heavy& other) const {
        float total = 0.0f;
        for (int h = 0; h < MAX_HEAVY; h++) total += at[h] * other.at[h];
        return total;
    }
};

// One row in one lane: what is known before its score is.
struct Row {
    float signed_cost, dual, offset, squared_norm;
    Heavy heavy;

    HELPER float margin(float dot) const {
        return signed_cost > 0.0f ? dot + offset : -(dot + offset);
    }
};

// What a visit to a row finds in one lane.
struct Visit {
    float gap, primal, new_dual, stiffness;
};

HELPER float warp_max(float value) {
    for (int distance = 1; distance < LANES; distance *= 2)
        value = fmaxf(value, exchange(value, distance));
    return value;
}

struct Block {
    int number;
    Long n_rows;
    Rows rows;
    const float* squared_norms;
    Loss loss;
    const float *costs, *offsets;
    float *duals, *weights, *row_gaps, *row_stiffness;
    const float* heavy_values;
    Long n_heavy;
    float* lags;

    HELPER Heavy read_lags() const { return Heavy::read(lags, LANES, n_heavy); }

    HELPER Long cell(Long i) const { return (number * n_rows + i) * LANES + lane(); }

    HELPER Row row(Long i) const {
        const Long at = cell(i);
        return {costs[at], duals[at], offsets ? offsets[at] : 0.0f, squared_norms[i],
                Heavy::read(heavy_values + i * n_heavy, 1, n_heavy)};
    }

    HELPER Visit visit(Row row, float unlagged, Heavy lags, float damping) const {
        const float dot = unlagged - lags.dot(row.heavy);
        const float cost = fabsf(row.signed_cost), margin = row.margin(dot);
        const float stiffness = cost * (row.squared_norm - damping * row.heavy.dot(row.heavy));
        const float new_dual = loss.ascend(row.dual, margin, stiffness);
        // Over all rows this is (|u|^2 - |lag|^2) / 2, which saves a pass over the weights.
        const float penalty = row.signed_cost * row.dual * (dot - 0.5f * unlagged);
        const float primal = penalty + cost * loss.value(margin);
        return {cost * loss.gap(row.dual, margin), primal, new_dual,
                stiffness * loss.curvature(new_dual)};
    }

    // Notes the row's worst lane for the schedule. One whole warp must call it.
    HELPER void record(Long i, Visit visit, float relevance) const {
        const float gap = warp_max(visit.gap * relevance), stiffness = warp_max(visit.stiffness);
        if (lane() == 0) {
            row_gaps[number * n_rows + i] = gap;
            row_stiffness[number * n_rows + i] = stiffness;
        }
    }
};

// Sets `out`, which is `offsets` or `duals`, to the scores of the coordinates. A warp takes a row.
KERNEL multiply(WAVE, float* out) {
    const Block block = THIS_BLOCK;
    for (Long i = grid_warp(); i < n_rows; i += n_grid_warps())
        out[block.cell(i)] = block.rows.dot(i, block.weights);
}

// Turns a start's scores in `duals` into the duals that suit them, and adds the rows to the
// coordinates, which must be zero. `lengths` has each start's squared length, or 0 if there is none.
KERNEL resume(WAVE, const double* lengths) {
    const Block block = THIS_BLOCK;
    const double length = lengths[block.number * LANES + lane()];
    double pull = 0.0;
    for (Long i = 0; i < n_rows; i++) {
        const Row row = block.row(i);
        pull += double(row.signed_cost) * block.loss.best_dual(row.margin(row.dual)) * row.dual;
    }
    const float scale = length > 0.0 ? length / (pull > length ? pull : length) : 0.0;
    for (Long i = 0; i < n_rows; i++) {
        const Row row = block.row(i);
        const float dual = scale * block.loss.best_dual(row.margin(row.dual));
        const float step = row.signed_cost * dual;
        if (step != 0.0f)
            block.rows.add(indptr[i] + warp(), indptr[i + 1], n_warps(), step, block.weights);
        __syncthreads();
        if (warp() == 0) duals[block.cell(i)] = dual;
    }
}

// Takes a dual step at each row of the block's order. The warps split a row's entries, and each
// then works out the same step, which saves a barrier. `totals` is active x 3 x lanes: rough sums of
// the duality gap, of the primal objective, and of the stiffness capped at 1.
KERNEL sweep(WAVE, const float* relevance, const float* damping, const int* order, Long capacity,
             const Long* counts, double catch_up, double* totals) {
    // `held` leaves no registers for the sums.
    __shared__ float parts[MAX_WARPS][LANES], sums[3][LANES], lane_relevance[LANES];
    __shared__ Head heads[2];
    const Block block = THIS_BLOCK;
    const int count = counts[block.number];
    // The last warp has the fewest entries, so it keeps the accounts.
    const bool accounts = warp() == n_warps() - 1;
    if (accounts) {
        sums[0][lane()] = sums[1][lane()] = sums[2][lane()] = 0.0f;
        lane_relevance[lane()] = relevance[block.number * LANES + lane()];
    }
    order += block.number * capacity;
    auto row_at = [&](int k) { return k < count ? order[k] : 0; };

    // Visits wait for memory one after the other, so a row's number is read three visits ahead,
    // its place two ahead, and its head and cost one ahead.
    int i = row_at(0), next = row_at(1), third = row_at(2);
    Span span = block.rows.span(i), next_span = block.rows.span(next);
    float signed_cost = costs[block.cell(i)];
    heads[0].put(block.rows.own_entry(span));
    __syncthreads();

    Heavy lag = block.read_lags();
    const float decay = count ? catch_up / count : 0.0f, share = damping[block.number];
    for (int k = 0; k < count; k++) {
        const int fourth = row_at(k + 3);
        const Span third_span = block.rows.span(third);
        const Entry next_entry = block.rows.own_entry(next_span);
        const float next_cost = costs[block.cell(next)];

        const Head& head = heads[k % 2];
        const int n_held = signed_cost ? span.length - warp() * HELD : 0;
        const Long tail = span.start + n_warps() * HELD + warp(), stop = span.start + span.length;
        float part = signed_cost ? block.rows.dot<8>(tail, stop, n_warps(), block.weights) : 0.0f;
        Row row = block.row(i);
        row.signed_cost = signed_cost;
        float held[HELD];
        if (n_held > 0) part += head.dot(block.weights, held);
        parts[warp()][lane()] = part;
        heads[(k + 1) % 2].put(next_entry);
        __syncthreads();

        float dot = 0.0f;
        for (int w = 0; w < n_warps(); w++) dot += parts[w][lane()];
        const Visit visit = block.visit(row, dot, lag, share);
        const float step = signed_cost * (visit.new_dual - row.dual);
        for (int h = 0; h < MAX_HEAVY; h++)
            lag.at[h] += step * share * row.heavy.at[h] - decay * lag.at[h];
        if (step != 0.0f) {
            if (n_held > 0) head.add(n_held, step, held, block.weights);
            block.rows.add(tail, stop, n_warps(), step, block.weights);
        }
        if (accounts) {
            duals[block.cell(i)] = visit.new_dual;
            sums[0][lane()] += visit.gap, sums[1][lane()] += visit.primal;
            sums[2][lane()] += fminf(visit.stiffness, 1.0f);
            block.record(i, visit, lane_relevance[lane()]);
        }
        __syncthreads();

        i = next, span = next_span, signed_cost = next_cost;
        next = third, next_span = third_span;
        third = fourth;
    }
    if (!accounts) return;
    for (int s = 0; s < 3; s++) totals[(3 * blockIdx.y + s) * LANES + lane()] = sums[s][lane()];
    for (int h = 0; h < MAX_HEAVY; h++)
        if (count && h < n_heavy) block.lags[h * LANES] = lag.at[h];
}

// Turns the sums into the primal point. One warp takes a block.
KERNEL subtract_lags(WAVE, const int* heavy) {
    const Block block = THIS_BLOCK;
    for (int h = 0; h < n_heavy; h++) block.weights[Long(heavy[h]) * LANES] -= block.lags[h * LANES];
}

// The read-only pass. A warp takes a row, and `totals` is active x gridDim.x x 2 x lanes: partial
// sums of the duality gap and of the primal objective.
KERNEL measure(WAVE, const float* relevance, const float* damping, double* totals) {
    __shared__ double parts[2][MAX_WARPS][LANES];
    const Block block = THIS_BLOCK;
    const float lane_relevance = relevance[block.number * LANES + lane()];
    const Heavy lag = block.read_lags();
    double gap = 0.0, primal = 0.0;
    for (Long i = grid_warp(); i < n_rows; i += n_grid_warps()) {
        const Row row = block.row(i);
        const float dot = row.signed_cost ? block.rows.dot(i, block.weights) : 0.0f;
        const Visit visit = block.visit(row, dot, lag, damping[block.number]);
        gap += visit.gap, primal += visit.primal;
        block.record(i, visit, lane_relevance);
    }
    parts[0][warp()][lane()] = gap, parts[1][warp()][lane()] = primal;
    __syncthreads();
    for (int kind = warp(); kind < 2; kind += n_warps()) {
        double total = 0.0;
        for (int w = 0; w < n_warps(); w++) total += parts[kind][w][lane()];
        totals[((Long(blockIdx.y) * gridDim.x + blockIdx.x) * 2 + kind) * LANES + lane()] = total;
    }
}

struct Sums {
    double before, total;
};

// Sums a value over the earlier threads, and over all. The whole thread block must call it.
HELPER Sums block_sums(double value) {
    __shared__ double parts[MAX_WARPS];
    Sums sums = {0.0, 0.0};
    for (int distance = 1; distance < LANES; distance *= 2) {
        const double other = exchange(value, distance);
        if (lane() & distance) sums.before += other;
        value += other;
    }
    if (lane() == 0) parts[warp()] = value;
    __syncthreads();
    for (int w = 0; w < n_warps(); w++) {
        if (w < warp()) sums.before += parts[w];
        sums.total += parts[w];
    }
    __syncthreads();
    return sums;
}

// Fills `visits` with how often each row deserves a visit.
KERNEL plan_visits(const int* active, Long n_rows, const float* row_gaps,
                   const float* row_stiffness, double budget, double max_visits, float* visits) {
    const Long first = active[blockIdx.y] * n_rows;
    double merits = 0.0;
    for (Long i = first + threadIdx.x; i < first + n_rows; i += blockDim.x) {
        const float gap = fmaxf(row_gaps[i], 0.0f), merit = sqrtf(gap * (1.0f + row_stiffness[i]));
        visits[i] = merit;
        merits += merit;
    }
    merits = block_sums(merits).total;
    const double scale = merits > 0.0 ? budget / merits : 0.0;
    for (Long i = first + threadIdx.x; i < first + n_rows; i += blockDim.x) {
        const float by_gap = fminf(float(visits[i] * scale), float(max_visits));
        visits[i] = fmaxf(by_gap, fminf(2.0f * row_stiffness[i], 1.0f));
    }
}

// Returns the image of `place` under a random permutation of the numbers below `count`. Each step
// permutes the numbers of `bits` bits, and walking on until one is in range keeps that true.
HELPER unsigned shuffled(unsigned place, unsigned count, unsigned key) {
    const int bits = 32 - __clz(int(count - 1));
    do {
        for (unsigned round = 0; round < 4; round++) {
            const unsigned random = mix(key + round);
            place = (place * (random | 1u) + (random >> 16)) & ((1u << bits) - 1u);
            place ^= place >> (bits + 1) / 2;
        }
    } while (place >= count);
    return place;
}

// Fills the block's order with about `visits[i]` copies of each i, shuffled. Every thread rounds
// the running sum over its own rows twice: to count its copies, and to write them.
KERNEL draw_order(const int* active, Long n_rows, const float* visits, const unsigned* keys,
                  int* order, Long capacity, Long* counts) {
    const Long block = active[blockIdx.y];
    const unsigned key = keys[blockIdx.y];
    visits += block * n_rows, order += block * capacity;
    const double phase = mix(~key + threadIdx.x) / 4294967296.0;

    double owed = phase;
    for (Long i = threadIdx.x; i < n_rows; i += blockDim.x) owed += visits[i];
    const Sums places = block_sums(double(Long(owed)));
    const Long first = places.before, count = smaller(places.total, capacity);

    owed = phase;
    for (Long i = threadIdx.x, place = first; i < n_rows; i += blockDim.x) {
        owed += visits[i];
        for (; place < smaller(first + Long(owed), count); place++)
            order[shuffled(place, count, key)] = i;
    }
    if (threadIdx.x == 0) counts[block] = count;
}
