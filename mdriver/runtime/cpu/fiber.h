// What the executor and a kernel compiled for the host share: a fiber for each GPU thread, and how it stops.
#pragma once

namespace executor {

struct Context {
    void *stack, *frame, *resume;
};

// Inlined, so that the compiler saves only live registers, and ends in a jump: a `ret` would always mispredict.
__attribute__((always_inline)) inline void switch_context(Context* from, Context* to) {
    asm volatile(
        "lea 1f(%%rip), %%rax\n mov %%rsp, 0(%0)\n mov %%rbp, 8(%0)\n mov %%rax, 16(%0)\n"
        "mov 0(%1), %%rsp\n mov 8(%1), %%rbp\n jmp *16(%1)\n 1:"
        : "+D"(from), "+S"(to)
        :
        : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1", "xmm2",
          "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
          "memory", "cc");
}

enum Stop : int { RETURNED, AT_BARRIER, AT_SHUFFLE, ABANDONED };

struct Extent {
    unsigned x, y, z;
};

struct Block {
    Context scheduler;
    unsigned index;
    Extent position, threads, grid;
    const int* failure;       // non-zero once any block of the launch has failed
    unsigned exchange[2][64];  // alternating, so that a shuffle costs each lane one switch
    char* dynamic_shared;
};

struct Fiber {
    Context context;
    Block* block;
    unsigned thread;
    Extent position;
    unsigned shuffles;
    Stop stop;
    int line;

    __attribute__((always_inline)) void yield(Stop why, int where) {
        stop = why;
        line = where;
        switch_context(&context, &block->scheduler);
    }
};

static thread_local Fiber* current;  // in a kernel's library: the fiber that is running

__attribute__((always_inline)) inline void stop(Stop why, int line) {
    Fiber* self = current;
    self->yield(why, line);
    current = self;
}

// Every lane of the wave offers a word, and sees those of all lanes.
__attribute__((always_inline)) inline const unsigned* offer(unsigned word, int line) {
    Fiber& self = *current;
    unsigned* lanes = self.block->exchange[self.shuffles++ % 2];
    lanes[self.thread % MDRIVER_HOST_WAVE] = word;
    stop(AT_SHUFFLE, line);
    return lanes;
}

__attribute__((always_inline)) inline unsigned shuffle(unsigned word, unsigned source, int line) {
    return offer(word, line)[source % MDRIVER_HOST_WAVE];
}

}  // namespace executor
