// Runs a launch's blocks on one host thread: a fiber for each GPU thread, one wave at a time up to its next barrier.
// Threads that stop at different barriers or shuffles, and signals raised by a kernel, end the launch with a report.
#include "fiber.h"

// No system header is at hand, so these are the x86-64 Linux declarations.
extern "C" {
struct SignalInfo { int number, error, code; void* address; };
struct SignalAction { void (*handler)(int, SignalInfo*, void*); unsigned long mask[16]; int flags; void* restorer; };
struct SignalStack { void* base; int flags; unsigned long size; };
struct Segment { unsigned type, flags; unsigned long offset, address, physical, file_size, size, alignment; };
struct Library {
    unsigned long base;
    const char* name;
    const Segment* segments;
    unsigned short count;
    unsigned long loads, unloads, id;
    char* storage;  // this thread's copy of the thread-local segment
};
enum { SIGILL = 4, SIGBUS = 7, SIGFPE = 8, SIGSEGV = 11 };
enum { SA_SIGINFO = 0x4, SA_ONSTACK = 0x08000000, SA_NODEFER = 0x40000000 };
enum { PROT_NONE = 0, PT_TLS = 7 };
int sigaction(int, const SignalAction*, SignalAction*);
int sigaltstack(const SignalStack*, SignalStack*);
int raise(int);
int mprotect(void*, unsigned long, int);
int dl_iterate_phdr(int (*)(Library*, unsigned long, void*), void*);
}

using namespace executor;

namespace {

constexpr int SIGNALS[] = {SIGILL, SIGBUS, SIGFPE, SIGSEGV};
constexpr int DIVERGED = -1;
constexpr unsigned MAX_THREADS = 1024, PAGE = 4096, STACK = 72 << 10, MAX_DYNAMIC_SHARED = 256 << 10;

struct Position { unsigned thread; Stop stop; int line; };

// Mirrored in job.py.
struct Launch {
    void (*entry)(Fiber*, const char*);
    void* (*storage)();
    const char* arguments;
    Extent grid, block;
    unsigned blocks, threads, wave, shared_bytes;
    unsigned shuffle_seed;   // 0 runs threads in order
    unsigned shared_poison;  // a byte; 0 leaves shared memory as it is, unless threads are shuffled
    unsigned next_block;
    int failure;  // a signal's number, or DIVERGED
    unsigned failed_block;
    void* address;
    Position first, second;
};

// Starts as zeroed pages, of which only those in use are ever touched.
struct Worker {
    alignas(PAGE) char stacks[MAX_THREADS][STACK];
    char signal_stack[STACK], dynamic_shared[MAX_DYNAMIC_SHARED];
    Block block;
    Fiber fibers[MAX_THREADS];
    Launch* launch;
    unsigned guarded_stacks;
    unsigned long random;
};

thread_local Worker* active;
SignalAction previous_actions[32];

bool fail(Worker& worker, int failure) {
    const bool first = __sync_bool_compare_and_swap(&worker.launch->failure, 0, failure);
    if (first) worker.launch->failed_block = worker.block.index;
    return first;
}

void on_signal(int number, SignalInfo* info, void*) {
    if (!active) {  // not a kernel's doing
        sigaction(number, &previous_actions[number], nullptr);
        raise(number);
        return;
    }
    if (fail(*active, number)) active->launch->address = info->address;
    Context abandoned;
    switch_context(&abandoned, &active->block.scheduler);
}

// Entered by switch_context, whose two operands arrive as the arguments.
void fiber_main(Context*, Fiber* fiber) {
    active->launch->entry(fiber, active->launch->arguments);
    fiber->yield(RETURNED, 0);
}

bool stopped_alike(Worker& worker, const Fiber& a, const Fiber& b) {
    if (a.stop == b.stop && a.line == b.line) return true;
    if (fail(worker, DIVERGED)) {
        worker.launch->first = {a.thread, a.stop, a.line};
        worker.launch->second = {b.thread, b.stop, b.line};
    }
    return false;
}

void choose_order(Worker& worker, unsigned* order, unsigned count) {
    for (unsigned i = 0; i < count; ++i) order[i] = i;
    if (!worker.launch->shuffle_seed) return;
    for (unsigned i = count; i > 1; --i) {
        worker.random = worker.random * 6364136223846793005ul + 1442695040888963407ul;
        unsigned j = (worker.random >> 32) * i >> 32, moved = order[j];
        order[j] = order[i - 1];
        order[i - 1] = moved;
    }
}

bool run_wave_to_barrier(Worker& worker, Fiber* lanes, unsigned count) {
    unsigned order[64];
    choose_order(worker, order, count);
    do {
        for (unsigned i = 0; i < count; ++i) {
            Fiber& lane = lanes[order[i]];
            switch_context(&worker.block.scheduler, &lane.context);
            if (__atomic_load_n(&worker.launch->failure, __ATOMIC_RELAXED)) return false;
            if (!stopped_alike(worker, lanes[order[0]], lane)) return false;
        }
    } while (lanes->stop == AT_SHUFFLE);
    return true;
}

bool run_block(Worker& worker) {
    const unsigned threads = worker.launch->threads, wave = worker.launch->wave, waves = (threads + wave - 1) / wave;
    for (unsigned t = 0; t < threads; ++t) {
        // Staggered, or all the tops would share a few cache sets. A function starts 8 bytes off 16-byte alignment.
        char* top = worker.stacks[t] + STACK - t * 320 % PAGE - 8;
        worker.fibers[t].context = {top, nullptr, reinterpret_cast<void*>(fiber_main)};
        worker.fibers[t].shuffles = 0;
    }
    do {
        unsigned order[MAX_THREADS / 32];
        choose_order(worker, order, waves);
        for (unsigned i = 0; i < waves; ++i) {
            unsigned first = order[i] * wave, count = threads - first < wave ? threads - first : wave;
            if (!run_wave_to_barrier(worker, worker.fibers + first, count)) return false;
            if (!stopped_alike(worker, worker.fibers[order[0] * wave], worker.fibers[first])) return false;
        }
    } while (worker.fibers->stop == AT_BARRIER);
    return true;
}

Extent position_of(unsigned index, Extent all) { return {index % all.x, index / all.x % all.y, index / all.x / all.y}; }

struct Span { char* start; unsigned long size; };

Span static_shared_memory(const Launch& launch) {
    Span span = {static_cast<char*>(launch.storage()), 0};
    dl_iterate_phdr([](Library* library, unsigned long, void* data) {
        Span& span = *static_cast<Span*>(data);
        for (const Segment* s = library->segments; s < library->segments + library->count; ++s)
            if (s->type == PT_TLS && library->storage <= span.start && span.start < library->storage + s->size)
                span = {library->storage, s->size};
        return int(span.size != 0);
    }, &span);
    return span;
}

}  // namespace

extern "C" unsigned long worker_size() { return sizeof(Worker); }

extern "C" void catch_signals() {
    const SignalAction action = {on_signal, {}, SA_SIGINFO | SA_ONSTACK | SA_NODEFER, nullptr};
    for (int number : SIGNALS) sigaction(number, &action, &previous_actions[number]);
}

extern "C" void restore_signals() {
    for (int number : SIGNALS) sigaction(number, &previous_actions[number], nullptr);
}

// Blocks start in order, as on a GPU, so one may wait for a later one while there are host threads to run it.
extern "C" void run_blocks(Launch* launch, Worker* worker) {
    for (; worker->guarded_stacks < launch->threads; ++worker->guarded_stacks)
        mprotect(worker->stacks[worker->guarded_stacks], PAGE, PROT_NONE);
    const bool poisons = launch->shuffle_seed || launch->shared_poison;
    const Span shared = poisons ? static_shared_memory(*launch) : Span{};
    SignalStack own = {worker->signal_stack, 0, STACK}, previous;
    sigaltstack(&own, &previous);
    worker->launch = launch;
    worker->block = {{}, 0, {}, launch->block, launch->grid, &launch->failure, {}, worker->dynamic_shared};
    for (unsigned t = 0; t < launch->threads; ++t) worker->fibers[t] = {{}, &worker->block, t, position_of(t, launch->block)};
    active = worker;
    for (unsigned index; (index = __atomic_fetch_add(&launch->next_block, 1, __ATOMIC_RELAXED)) < launch->blocks;) {
        worker->block.index = index;
        worker->block.position = position_of(index, launch->grid);
        worker->random = (unsigned long)launch->shuffle_seed << 32 | index;
        if (poisons) {  // by default huge and NaN in turn, because a NaN vanishes in a maximum
            const int poison = launch->shared_poison ? launch->shared_poison : index % 2 ? 0x7F : 0xFF;
            __builtin_memset(shared.start, poison, shared.size);
            __builtin_memset(worker->dynamic_shared, poison, launch->shared_bytes);
        }
        if (!run_block(*worker)) break;
    }
    active = nullptr;
    sigaltstack(&previous, nullptr);
}
