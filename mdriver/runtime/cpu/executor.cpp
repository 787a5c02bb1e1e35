// Runs a launch's blocks on one host thread: a fiber for each GPU thread, one wave at a time up to its next barrier.
// Threads that diverge, signals, failed assertions and bad accesses end the launch with a report.
#include "fiber.h"

// No system header is at hand, so these are the x86-64 Linux declarations.
extern "C" {
struct SignalInfo { int number, error, code; void* address; };
struct SignalAction { void (*handler)(int, SignalInfo*, void*); unsigned long mask[16]; int flags; void* restorer; };
struct SignalContext { unsigned long before[21], instruction, flags, segments, error; };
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
enum { PROT_NONE = 0, PT_TLS = 7, SI_KERNEL = 0x80, PAGE_FAULT_ON_WRITE = 2 };
int sigaction(int, const SignalAction*, SignalAction*);
int sigaltstack(const SignalStack*, SignalStack*);
int raise(int);
int mprotect(void*, unsigned long, int);
int dl_iterate_phdr(int (*)(Library*, unsigned long, void*), void*);
}

using namespace executor;

namespace {

constexpr int SIGNALS[] = {SIGILL, SIGBUS, SIGFPE, SIGSEGV};
constexpr int DIVERGED = -1, ASSERTION = -2, BAD_ACCESS = -3;
constexpr unsigned MAX_THREADS = 1024, PAGE = 4096, STACK = 72 << 10, MAX_DYNAMIC_SHARED = 256 << 10;

struct Position { unsigned thread; Stop stop; int line; };
struct Access { unsigned long address, size, instruction; bool writes; unsigned alignment; };
struct Assertion { const char *condition, *file; int line; };

struct Region {
    unsigned long start, size;

    bool holds(unsigned long address, unsigned long bytes) const {
        return address - start <= size && bytes <= size - (address - start);
    }
};
struct Regions {
    const Region* first;
    unsigned long count;

    bool hold(unsigned long address, unsigned long bytes) const {
        for (const Region* region = first; region < first + count; ++region)
            if (region->holds(address, bytes)) return true;
        return false;
    }
};

// Mirrored in job.py.
struct Launch {
    void (*entry)(Fiber*, const char*);
    void* (*storage)();
    const char* arguments;
    Extent grid, block;
    unsigned blocks, threads, wave, shared_bytes;
    unsigned shuffle_seed;   // 0 runs threads in order
    unsigned shared_poison;  // a byte; 0 leaves shared memory as it is, unless threads are shuffled
    Regions global_regions, shared_regions;  // what a checked kernel may touch; the second as offsets
    unsigned next_block;
    int failure;  // a signal's number, or one of those above
    unsigned failed_block, failed_thread;
    char *shared_start, *stack_top;  // of that thread
    bool knows_address;
    Access access;
    Assertion assertion;
    Position first, second;
};

// Starts as zeroed pages, of which only those in use are ever touched.
struct Worker {
    alignas(PAGE) char stacks[MAX_THREADS][STACK];
    char signal_stack[STACK], dynamic_shared[MAX_DYNAMIC_SHARED];
    Block block;
    alignas(64) Fiber fibers[MAX_THREADS];
    Launch* launch;
    char* shared_start;
    bool failed_first;
    unsigned guarded_stacks;
    unsigned long random;
};

thread_local Worker* active;
SignalAction previous_actions[32];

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

bool fail(Worker& worker, int failure) {
    const bool first = __sync_bool_compare_and_swap(&worker.launch->failure, 0, failure);
    if (first) worker.launch->failed_block = worker.block.index, worker.failed_first = true;
    return first;
}

__attribute__((cold, noinline)) void note_failed_thread(Worker& worker, unsigned thread) {
    if (!worker.failed_first) return;
    Launch& launch = *worker.launch;
    launch.failed_thread = thread, launch.shared_start = static_shared_memory(launch).start;
    launch.stack_top = worker.stacks[thread] + STACK;
}

void abandon_fiber() {
    Context abandoned;
    switch_context(&abandoned, &active->block.scheduler);
}

void on_assertion(const char* condition, const char* file, int line) {
    if (fail(*active, ASSERTION)) active->launch->assertion = {condition, file, line};
    abandon_fiber();
}

void on_access(Fiber& fiber, unsigned long address, unsigned long size, bool writes, unsigned alignment, void* caller) {
    // Quicker than `active`, which is thread-local.
    Worker& worker = *(Worker*)((char*)fiber.block - __builtin_offsetof(Worker, block));
    Launch& launch = *worker.launch;
    const auto in = [&](const void* start, unsigned long bytes) {
        return Region{reinterpret_cast<unsigned long>(start), bytes}.holds(address, size);
    };
    if (__atomic_load_n(&launch.failure, __ATOMIC_RELAXED)) abandon_fiber();
    if (in(worker.stacks[fiber.thread], STACK)) return;  // even misaligned, as a GPU would use registers
    if (!alignment && (!size || in(&fiber, sizeof(Fiber)) ||
                       in(fiber.block, sizeof(Block)) || launch.global_regions.hold(address, size) ||
                       launch.shared_regions.hold(address - (unsigned long)worker.shared_start, size) ||
                       in(worker.dynamic_shared, launch.shared_bytes)))
        return;
    if (fail(worker, BAD_ACCESS))
        launch.access = {address, size, reinterpret_cast<unsigned long>(caller), writes, alignment};
    abandon_fiber();
}

void on_signal(int number, SignalInfo* info, void* context) {
    if (!active) {  // not a kernel's doing
        sigaction(number, &previous_actions[number], nullptr);
        raise(number);
        return;
    }
    if (fail(*active, number)) {
        const SignalContext& registers = *static_cast<SignalContext*>(context);
        active->launch->access = {reinterpret_cast<unsigned long>(info->address), 0, registers.instruction,
                                  bool(registers.error & PAGE_FAULT_ON_WRITE), 0};
        active->launch->knows_address = info->code != SI_KERNEL;
    }
    abandon_fiber();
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

__attribute__((always_inline)) inline bool resume(Worker& worker, Fiber& lane) {
    switch_context(&worker.block.scheduler, &lane.context);
    if (!__atomic_load_n(&worker.launch->failure, __ATOMIC_RELAXED)) return true;
    note_failed_thread(worker, lane.thread);
    return false;
}

// The lanes that wait at one line, or none. A GPU would join its lanes again behind a branch. Here those go on first
// that have all the lanes they await, and otherwise those that are the least far down in the source.
unsigned long next_meeting(const Block& block, const Fiber* lanes, unsigned count) {
    unsigned long waiting = 0, alive = 0, best = 0, best_rank = -1;
    for (unsigned i = 0; i < count; ++i) {
        waiting |= (unsigned long)(lanes[i].stop == AT_MEETING) << i;
        alive |= (unsigned long)(lanes[i].stop != RETURNED) << i;
    }
    while (waiting) {
        const unsigned first = __builtin_ctzl(waiting);
        unsigned long group = 0, awaited = 0;
        for (unsigned i = first; i < count; ++i)
            if (waiting >> i & 1 && lanes[i].line == lanes[first].line) group |= 1ul << i, awaited |= block.awaited[i];
        const unsigned long rank = (unsigned long)bool(awaited & alive & ~group) << 32 | lanes[first].line;
        if (rank < best_rank) best = group, best_rank = rank;
        waiting &= ~group;
    }
    return best;
}

// For lanes that are out of step, or at a vote. Those from `next` on have yet to run.
__attribute__((noinline)) bool hold_meetings(Worker& worker, Fiber* lanes, const unsigned* order, unsigned next,
                                             unsigned count) {
    for (; next < count; ++next)
        if (!resume(worker, lanes[order[next]])) return false;
    Meeting& meeting = worker.block.meeting;
    meeting.wave = ~0ul >> (64 - count);
    while ((meeting.lanes = next_meeting(worker.block, lanes, count))) {
        __builtin_memcpy(meeting.words, worker.block.offered, sizeof(meeting.words));
        for (unsigned i = 0; i < count; ++i)
            if (meeting.lanes >> order[i] & 1 && !resume(worker, lanes[order[i]])) return false;
    }
    for (unsigned i = 0; i < count; ++i)
        if (!stopped_alike(worker, lanes[order[0]], lanes[order[i]])) return false;
    return true;
}

bool run_wave_to_barrier(Worker& worker, Fiber* lanes, unsigned count) {
    unsigned order[64];
    choose_order(worker, order, count);
    do {
        unsigned i = 0;
        for (; i < count; ++i) {
            Fiber& lane = lanes[order[i]];
            if (!resume(worker, lane)) return false;
            if (lane.stop != lanes[order[0]].stop || lane.line != lanes[order[0]].line) break;
        }
        if ((i < count || lanes->stop == AT_MEETING) && !hold_meetings(worker, lanes, order, i + 1, count))
            return false;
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
    const bool checks = launch->global_regions.count;
    const bool poisons = !checks && (launch->shuffle_seed || launch->shared_poison);
    const Span shared = poisons || checks ? static_shared_memory(*launch) : Span{};
    worker->shared_start = shared.start, worker->failed_first = false;
    SignalStack own = {worker->signal_stack, 0, STACK}, previous;
    sigaltstack(&own, &previous);
    worker->launch = launch;
    worker->block = {{}, 0, {}, launch->block, launch->grid, &launch->failure, {}, worker->dynamic_shared,
                     on_access, on_assertion};
    for (unsigned t = 0; t < launch->threads; ++t)
        worker->fibers[t] = {{}, &worker->block, t, position_of(t, launch->block)};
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
