// Minwise signatures, bit for bit as _hashing/_kernels.py defines them.

#include "common.cuh"

// Writes the codes of row blockIdx.x, or -1 if it is empty. A thread takes a permutation.
KERNEL minwise_signatures(const Long* indptr, const unsigned* tokens, const unsigned* multipliers,
                          Long k, Long b, int* codes) {
    const Long row = blockIdx.x, start = indptr[row], stop = indptr[row + 1];
    for (Long j = threadIdx.x; j < k; j += blockDim.x) {
        const unsigned multiplier = multipliers[j];
        unsigned lowest = 0xFFFFFFFFu;
        for (Long p = start; p < stop; p++) {
            const unsigned permuted = multiplier * tokens[p];
            if (permuted < lowest) lowest = permuted;
        }
        codes[row * k + j] = start < stop ? int(mix(lowest) >> (32 - b)) : -1;
    }
}
