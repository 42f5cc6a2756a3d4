// Runs a kernel's threads as fibers, which give way at barriers and shuffles, and checks them.
//
// Kernels are compiled with -fsanitize=thread, for its call before every load and store, but are
// linked with the hooks below instead of its library. A launch fails if:
// - a thread touches memory outside the arrays that it was given;
// - two threads touch the same element, one of them to write, with no barrier in between;
// - a thread reads shared memory that its block has not written;
// - some threads of a block miss a barrier, or some of a warp a shuffle.

#include <ucontext.h>

#include <cstdio>
#include <vector>

using Address = unsigned long long;
extern "C" char __ehdr_start, _end;  // This library's image, which holds the shared memory.

namespace {

constexpr int WARP = 32, MAX_THREADS = 256, STACK_SIZE = 1 << 16;
constexpr int FINISHED = -1, AT_SHUFFLE = -2;  // Or the line of a barrier.

struct dim3 {
    unsigned x, y;
};

struct Fiber {
    void* context[5];
    int state, distance;
    unsigned long long sent, received;
};

// Who last touched an element, and when. Time advances at each barrier and each new block.
struct Touch {
    long time = 0;
    int thread = 0;
};

struct Element {
    Touch write, read;
};

struct Region {
    Address start, size, item_size;
    std::vector<Element> elements;
};

Fiber fibers[MAX_THREADS];
char* stacks;
void* scheduler[5];
dim3 indices[4];  // threadIdx, blockIdx, blockDim and gridDim.
unsigned& thread = indices[0].x;
void (*kernel)(const char*);
const char* arguments;

std::vector<Region> arrays;
Region image;
long now, block_start;
bool running;
char problem[200];

// swapcontext would make a system call every time. noipa: anything may change across a switch.
[[gnu::noipa]] void jump(void** context) { __builtin_longjmp(context, 1); }

[[gnu::noipa]] void transfer(void** from, void** to) {
    if (!__builtin_setjmp(from)) jump(to);
}

void wait(int state) {
    fibers[thread].state = state;
    transfer(fibers[thread].context, scheduler);
}

void fiber_main() {
    for (;;) {
        wait(FINISHED);
        kernel(arguments);
    }
}

[[gnu::noipa]] void start_fiber() {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks + thread * STACK_SIZE, 0, STACK_SIZE};
    makecontext(&context, fiber_main, 0);
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

bool fail(const char* what) {
    snprintf(problem, sizeof problem, "%s, in thread %u of block (%u, %u)", what, thread,
             indices[1].x, indices[1].y);
    return false;
}

// Gives up the launch from within a fiber, before the access happens.
void abandon(const char* what) {
    fail(what);
    jump(scheduler);
}

Region* find(Address address, Address size) {
    for (Region& array : arrays)
        if (address >= array.start && address + size <= array.start + array.size) return &array;
    if (address - image.start >= image.size) abandon("access out of bounds");
    return &image;
}

void touch(void* pointer, Address size, bool writes) {
    const Address address = Address(pointer);
    if (!running || address - Address(stacks) < MAX_THREADS * STACK_SIZE) return;
    if (address - Address(arguments) < 8 * 64) return;
    Region* region = find(address, size);
    const bool shared = region == &image;
    if (!shared && region->elements.empty())
        region->elements.resize(region->size / region->item_size);
    Element& element = region->elements[(address - region->start) / region->item_size];

    auto by_other_block = [&](Touch t) { return !shared && t.time && t.time < block_start; };
    auto unordered = [&](Touch last) {
        return by_other_block(last) || (last.time == now && last.thread != int(thread));
    };
    if (unordered(element.write) || (writes && unordered(element.read))) abandon("data race");
    if (writes)
        element.write = {now, int(thread)};
    else if (shared && element.write.time < block_start)
        abandon("read of unwritten shared memory");
    else if (!by_other_block(element.read))
        element.read = {now, unordered(element.read) ? -1 : int(thread)};
}

// Runs a warp up to its next barrier or its end.
bool run_warp(int first, int flip) {
    for (;;) {
        for (int lane = 0; lane < WARP; lane++) {
            thread = first + (flip ? WARP - 1 - lane : lane);
            transfer(scheduler, fibers[thread].context);
            if (*problem) return false;
        }
        Fiber* warp = fibers + first;
        for (int lane = 0; lane < WARP; lane++)
            if (warp[lane].state != warp->state)
                return fail("a warp parts at a barrier or shuffle");
        if (warp->state != AT_SHUFFLE) return true;
        for (int lane = 0; lane < WARP; lane++)
            warp[lane].received = warp[lane ^ warp[lane].distance].sent;
    }
}

bool run_block(int n_threads, bool reverse) {
    block_start = now + 1;
    do {
        now++;
        for (int first = 0; first < n_threads; first += WARP)
            if (!run_warp(reverse ? n_threads - WARP - first : first, reverse)) return false;
        for (int first = 0; first < n_threads; first += WARP)
            if (fibers[first].state != fibers->state) return fail("a block parts at a barrier");
    } while (fibers->state != FINISHED);
    return true;
}

}  // namespace

extern "C" {

// `regions` holds the start, size and item size of each array. Returns what went wrong, or "".
const char* launch(void (*function)(const char*), const char* slots, const Address* regions,
                   int n_regions, unsigned width, unsigned height, unsigned n_threads,
                   int reverse) {
    if (!stacks || *problem) {
        if (!stacks) stacks = new char[MAX_THREADS * STACK_SIZE];
        image = {Address(&__ehdr_start), Address(&_end - &__ehdr_start), 4};
        image.elements.resize(image.size / 4 + 1);
        for (thread = 0; thread < MAX_THREADS; thread++) start_fiber();
    }
    *problem = 0, kernel = function, arguments = slots;
    arrays.clear();
    for (int r = 0; r < n_regions; r++)
        arrays.push_back({regions[3 * r], regions[3 * r + 1], regions[3 * r + 2]});
    indices[2] = {n_threads, 1}, indices[3] = {width, height};
    running = true;
    for (long n = long(width) * height, b = 0; b < n && running; b++) {
        const long block = reverse ? n - 1 - b : b;
        indices[1] = {unsigned(block % width), unsigned(block / width)};
        running = run_block(n_threads, reverse);
    }
    running = false;
    return problem;
}

dim3 emulated_index(int which) { return indices[which]; }

void emulated_barrier(int line) { wait(line); }

unsigned long long emulated_shuffle(unsigned long long bits, int distance) {
    fibers[thread].sent = bits, fibers[thread].distance = distance;
    wait(AT_SHUFFLE);
    return fibers[thread].received;
}

unsigned long long atomicAdd(unsigned long long* address, unsigned long long value) {
    find(Address(address), sizeof value);
    return (*address += value) - value;
}

void __tsan_init() {}
#define HOOKS(size) \
    void __tsan_read##size(void* address) { touch(address, size, false); } \
    void __tsan_write##size(void* address) { touch(address, size, true); }
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __tsan_read_range(void* address, Address size) { touch(address, size, false); }
void __tsan_write_range(void* address, Address size) { touch(address, size, true); }
}
