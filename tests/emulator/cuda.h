// The part of CUDA C++ that the kernels use, for g++. threads.cpp does the work.

#include <math.h>

#include <type_traits>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
// Thread blocks run one after the other, so they can all use the same memory.
#define __shared__ static

struct dim3 {
    unsigned x, y;
};
extern "C" {
dim3 emulated_index(int which);
void emulated_barrier(int line);
unsigned long long emulated_shuffle(unsigned long long bits, int distance);
unsigned long long atomicAdd(unsigned long long* address, unsigned long long value);
}

#define threadIdx emulated_index(0)
#define blockIdx emulated_index(1)
#define blockDim emulated_index(2)
#define gridDim emulated_index(3)
#define __syncthreads() emulated_barrier(__LINE__)

inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }

template <class T>
T __shfl_xor_sync(unsigned, T value, int distance) {
    using Bits = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;
    return __builtin_bit_cast(T, Bits(emulated_shuffle(__builtin_bit_cast(Bits, value), distance)));
}

// Describes a parameter as NumPy would its type, after "*" for a pointer and " " for a number.
template <class Parameter>
char* describe(char* out) {
    using T = std::remove_cv_t<std::remove_pointer_t<Parameter>>;
    *out++ = std::is_pointer_v<Parameter> ? '*' : ' ';
    *out++ = std::is_same_v<T, bool>       ? 'b'
             : std::is_floating_point_v<T> ? 'f'
             : std::is_signed_v<T>         ? 'i'
                                           : 'u';
    *out++ = '0' + sizeof(T);
    return out;
}

template <class... P>
void describe_all(void (*)(P...), char* out) {
    ((out = describe<P>(out)), ...);
}

// Every argument has a slot of 8 bytes.
template <class... P, size_t... I>
void call(void (*kernel)(P...), const char* slots, std::index_sequence<I...>) {
    kernel(*(const P*)(slots + 8 * I)...);
}

template <class... P>
void call(void (*kernel)(P...), const char* slots) {
    call(kernel, slots, std::index_sequence_for<P...>());
}

#define EXPORT(kernel) \
    extern "C" void describe_##kernel(char* out) { describe_all(kernel, out); } \
    extern "C" void call_##kernel(const char* slots) { call(kernel, slots); }
