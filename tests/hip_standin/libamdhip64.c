// A stand-in for the HIP runtime, on host memory. As on a GPU, queued work runs later: here, at the next call that
// waits. Kernels are handed to a callback (see launcher.py). It proves our calls and packing, not AMD's machine code.
//
// STANDIN_DEVICES, STANDIN_ARCH   what it reports
// STANDIN_FAIL=function:status    makes one function fail
// STANDIN_EAGER=1                 runs work as it is queued, like a profiler that serialises launches
// STANDIN_LOG=file                takes a line for each call, and the count of handles that were never released
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { OK = 0, INVALID_VALUE = 1, NO_DEVICE = 100, INVALID_IMAGE = 200, INVALID_HANDLE = 400, NOT_READY = 600, LAUNCH_FAILURE = 719, CAPTURING = 900 };

typedef struct { void* module; char name[128]; } Function;
typedef struct { double ms; } Event;
typedef struct {
    enum { LAUNCH, COPY, SET, RECORD } kind;
    void* target;
    const void* source;
    size_t size;
    unsigned blocks, threads, shared, byte;
    char arguments[512];
} Node;
typedef struct { int count; Node nodes[256]; } List;

int (*standin_identify)(const void* image);  // 0 for an image that no compiler made
int (*standin_launch)(int image, const char* name, unsigned blocks, unsigned threads, unsigned shared, const void* arguments, size_t size);

static List queue, *capture;
static int live;

static void note(const char* text, long number) {
    const char* path = getenv("STANDIN_LOG");
    FILE* log = path ? fopen(path, "a") : NULL;
    if (log) fprintf(log, "%s %ld\n", text, number), fclose(log);
}

__attribute__((destructor)) static void report_leaks(void) { note("leaked", live); }

static int injected(const char* function) {
    const char* fail = getenv("STANDIN_FAIL");
    const size_t length = strlen(function);
    return fail && !strncmp(fail, function, length) && fail[length] == ':' ? atoi(fail + length + 1) : OK;
}

#define ENTER(number) note(__func__, number); if (injected(__func__)) return injected(__func__)

static int acquire(void* handle, size_t size) {
    ++live;
    return posix_memalign(handle, 4096, size) ? INVALID_VALUE : OK;
}
static int release(void* handle) { return --live, free(handle), OK; }

static int run(const Node* node) {
    struct timespec now;
    const Function* function = node->target;
    switch (node->kind) {
        case COPY: return memcpy(node->target, node->source, node->size), OK;
        case SET: return memset(node->target, node->byte, node->size), OK;
        case RECORD: return clock_gettime(CLOCK_MONOTONIC, &now), ((Event*)node->target)->ms = now.tv_sec * 1e3 + now.tv_nsec / 1e6, OK;
        default: return standin_launch(*(int*)function->module, function->name, node->blocks, node->threads, node->shared, node->arguments, node->size);
    }
}

static int drain(void) {
    if (capture) return CAPTURING;
    int status = OK;
    for (int i = 0; i < queue.count && !status; ++i) status = run(&queue.nodes[i]);
    if (queue.count) queue.count = 0;
    return status;
}

static int enqueue(void* stream, Node node) {
    if (!stream) return INVALID_HANDLE;
    List* list = capture ? capture : &queue;
    list->nodes[list->count++] = node;
    return !capture && (getenv("STANDIN_EAGER") || queue.count == 256) ? drain() : OK;
}

int hipRuntimeGetVersion(int* version) { ENTER(0); return *version = 60342134, OK; }
int hipGetDeviceCount(int* count) {
    ENTER(0);
    *count = getenv("STANDIN_DEVICES") ? atoi(getenv("STANDIN_DEVICES")) : 1;
    return *count ? OK : NO_DEVICE;
}
int hipSetDevice(int device) { ENTER(device); return OK; }

int hipGetDevicePropertiesR0600(char* properties, int device) {
    ENTER(device);
    const char* arch = getenv("STANDIN_ARCH") ? getenv("STANDIN_ARCH") : "gfx942:sramecc+:xnack-";
    memset(properties, 0, 1472);
    sprintf(properties, "Stand-in %d", device);
    *(size_t*)(properties + 288) = 4ul << 30;                  // totalGlobalMem
    *(size_t*)(properties + 296) = 64 << 10;                   // sharedMemPerBlock
    *(int*)(properties + 308) = arch[3] == '9' ? 64 : 32;      // warpSize
    *(int*)(properties + 388) = 3;                             // multiProcessorCount
    strcpy(properties + 1160, arch);
    return OK;
}

int hipMemGetInfo(size_t* free, size_t* total) { ENTER(0); return *free = 3ul << 30, *total = 4ul << 30, OK; }
int hipMalloc(void** address, size_t size) { ENTER(size); return acquire(address, size); }
int hipFree(void* address) { ENTER(0); return drain() ?: release(address); }
int hipHostMalloc(void** address, size_t size, unsigned flags) { ENTER(flags); return acquire(address, size); }
int hipHostGetDevicePointer(void** device, void* host, unsigned flags) { ENTER(flags); return *device = host, OK; }
int hipHostFree(void* address) { ENTER(0); return drain() ?: release(address); }

int hipMemcpy(void* target, const void* source, size_t size, int kind) {
    ENTER(size);
    return drain() ?: (memcpy(target, source, size), OK);  // from several threads, but only with an empty queue
}
int hipMemcpyAsync(void* target, const void* source, size_t size, int kind, void* stream) {
    ENTER(size);
    return kind == 3 ? enqueue(stream, (Node){COPY, target, source, size}) : INVALID_VALUE;
}
int hipMemsetAsync(void* target, int byte, size_t size, void* stream) {
    ENTER(size);
    return enqueue(stream, (Node){SET, target, .size = size, .byte = byte});
}

typedef struct { int image; Function function; } Module;
int hipModuleLoadData(Module** module, const void* image) {
    ENTER(0);
    const int number = standin_identify(image);
    return number ? acquire(module, sizeof(Module)) ?: ((*module)->image = number, OK) : INVALID_IMAGE;
}
int hipModuleGetFunction(Function** function, Module* module, const char* name) {
    ENTER(0);
    *function = &module->function;
    return (*function)->module = module, strcpy((*function)->name, name), OK;
}
int hipModuleUnload(void* module) { ENTER(0); return queue.count ? INVALID_VALUE : release(module); }

int hipModuleLaunchKernel(Function* function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                          unsigned shared, void* stream, void** parameters, void** extra) {
    ENTER(0);
    note(function->name, gx);
    if (parameters || extra[0] != (void*)1 || extra[2] != (void*)2 || extra[4] != (void*)3) return INVALID_VALUE;
    if (gy * gz * by * bz != 1 || bx > 1024 || shared > 64 << 10) return INVALID_VALUE;
    Node node = {LAUNCH, function, NULL, *(size_t*)extra[3], gx, bx, shared};
    memcpy(node.arguments, extra[1], node.size);
    return enqueue(stream, node);
}

int hipStreamCreate(void** stream) { ENTER(0); return acquire(stream, 1); }
int hipStreamDestroy(void* stream) { ENTER(0); return release(stream); }
int hipStreamSynchronize(void* stream) { ENTER(0); return drain(); }

int hipEventCreate(Event** event) { ENTER(0); return acquire(event, sizeof(Event)); }
int hipEventDestroy(Event* event) { ENTER(0); return release(event); }
int hipEventRecord(Event* event, void* stream) { ENTER(0); return event->ms = -1, enqueue(stream, (Node){RECORD, event}); }
int hipEventElapsedTime(float* ms, Event* start, Event* stop) {
    ENTER(0);
    return start->ms < 0 || stop->ms < 0 ? NOT_READY : (*ms = stop->ms - start->ms, OK);
}

int hipStreamBeginCapture(void* stream, int mode) { ENTER(mode); return acquire(&capture, sizeof(List)) ?: (capture->count = 0, OK); }
int hipStreamEndCapture(void* stream, List** graph) {
    *graph = capture, capture = NULL;
    ENTER(0);
    return OK;
}
int hipGraphInstantiateWithFlags(List** executable, List* graph, unsigned long long flags) {
    ENTER(0);
    return acquire(executable, sizeof(List)) ?: (**executable = *graph, OK);
}
int hipGraphLaunch(List* executable, void* stream) {
    ENTER(executable->count);
    int status = OK;
    for (int i = 0; i < executable->count && !status; ++i) status = enqueue(stream, executable->nodes[i]);
    return status;
}
int hipGraphDestroy(List* graph) { ENTER(0); return release(graph); }
int hipGraphExecDestroy(List* executable) { ENTER(0); return release(executable); }
