// What all kernels share. NVRTC has no standard headers, so none is included.
//
// Blocks have a whole number of warps, at most THREADS threads, and one dimension. Integer
// arguments are always Long and real ones double, which is how CuPy passes Python's numbers.

typedef long long Long;
typedef unsigned long long ULong;

constexpr int LANES = 32, MAX_WARPS = 8, THREADS = LANES * MAX_WARPS;

// Three blocks to each of an H100's 132 multiprocessors hold 12,000 classes at once.
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS, 3)
// With half as many registers again.
#define WIDE_KERNEL extern "C" __global__ void __launch_bounds__(THREADS, 2)
#define HELPER __device__ __forceinline__

HELPER int lane() { return threadIdx.x % LANES; }
HELPER int warp() { return threadIdx.x / LANES; }
HELPER int n_warps() { return blockDim.x / LANES; }
HELPER Long grid_warp() { return Long(blockIdx.x) * n_warps() + warp(); }
HELPER Long n_grid_warps() { return Long(gridDim.x) * n_warps(); }
HELPER Long smaller(Long a, Long b) { return a < b ? a : b; }
HELPER float infinity() { return __int_as_float(0x7F800000); }

// Returns the value of lane `lane() ^ distance`. The whole warp must call it.
template <class T>
HELPER T exchange(T value, int distance) {
    return __shfl_xor_sync(0xFFFFFFFFu, value, distance);
}

HELPER void prefetch(const void* address) {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" : : "l"(__cvta_generic_to_global(address)));
#endif
}

// The finaliser of MurmurHash3.
HELPER unsigned mix(unsigned h) {
    h = (h ^ (h >> 16)) * 0x85EBCA6Bu;
    h = (h ^ (h >> 13)) * 0xC2B2AE35u;
    return h ^ (h >> 16);
}
