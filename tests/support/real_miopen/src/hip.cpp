// libamdhip64: as much of the HIP runtime as MIOpen, its driver and mdriver call. Device memory is host memory.
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "device.h"

#include <hip/hip_runtime_api.h>  // last, since its macros upset the standard headers

using namespace device;
using Clock = std::chrono::steady_clock;
using Work = std::function<void()>;

struct ihipStream_t {};
struct ihipEvent_t { std::shared_ptr<Clock::time_point> reached = std::make_shared<Clock::time_point>(); };
struct ihipModuleSymbol_t { std::string name; Kernel kernel; };
struct ihipGraph { std::vector<Work> steps; };
struct hipGraphExec : ihipGraph {};

namespace {

constexpr size_t MEMORY_BYTES = size_t(16) << 30, SHARED_BYTES = 65536;
constexpr size_t MARGIN = 65536;  // around each allocation: some kernels read a little outside, which a GPU forgives

struct State {  // never destroyed, since the device's thread outlives main
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Work> queue;  // its front is running
    ihipGraph* capture = nullptr;
    std::map<void*, size_t> allocations;
    std::once_flag started;
}& state = *new State;

void serve() {
    for (std::unique_lock lock(state.mutex);;) {
        state.changed.wait(lock, [] { return !state.queue.empty(); });
        const Work work = std::move(state.queue.front());
        lock.unlock();
        work();
        lock.lock();
        state.queue.pop_front();
        state.changed.notify_all();
    }
}

const char* setting(const char* name, const char* otherwise) { return getenv(name) ? getenv(name) : otherwise; }
int units() { return atoi(setting("REAL_MIOPEN_UNITS", "304")); }

hipError_t wait(const char* call) {
    trace(call, "waits");
    if (state.capture) return hipErrorStreamCaptureUnsupported;
    drain();
    return hipSuccess;
}

hipError_t queue(const char* call, Work work, const char* detail = "") {
    trace(call, detail);
    enqueue(std::move(work));
    return hipSuccess;
}

hipError_t copy(const char* call, void* to, const void* from, size_t size) {
    const hipError_t status = wait(call);
    if (!status) memmove(to, from, size);
    return status;
}

hipError_t launch(hipFunction_t function, Extent threads, Extent block, void** extra) {
    if (!extra) return hipErrorNotSupported;  // the arguments must come packed
    const size_t count = size_t(block[0]) * block[1] * block[2], size = *static_cast<size_t*>(extra[3]);
    if (!count || count > 1024 || !threads[0] || !threads[1] || !threads[2]) return hipErrorInvalidConfiguration;
    struct alignas(64) Line { char bytes[64]; };
    std::vector<Line> packed(size / sizeof(Line) + 1);
    memcpy(packed.data(), extra[1], size);
    const Kernel kernel = function->kernel;
    return queue("launch", [=] { run_kernel(kernel, packed.data(), threads, block); }, function->name.c_str());
}

size_t elf_size(const Elf64_Ehdr& file) { return file.e_shoff + file.e_shnum * file.e_shentsize; }

template <class T, class V> hipError_t give(T* result, V value) { return *result = value, hipSuccess; }
template <class T> hipError_t destroy(T* handle) { return delete handle, hipSuccess; }

}  // namespace

const char* device::arch() { return setting("REAL_MIOPEN_ARCH", "gfx942:sramecc+:xnack-"); }
unsigned device::wave_size() {
    static const unsigned size = strncmp(arch(), "gfx9", 4) ? 32 : 64;
    return size;
}
void device::trace(const char* call, const char* detail) {
    if (getenv("REAL_MIOPEN_TRACE")) fprintf(stderr, "@ %s %s\n", call, detail);
}
void device::enqueue(Work work) {
    std::call_once(state.started, [] { std::thread(serve).detach(); });
    const std::lock_guard lock(state.mutex);
    if (state.capture) return state.capture->steps.push_back(std::move(work));
    state.queue.push_back(std::move(work));
    state.changed.notify_all();
}
void device::drain() {
    std::unique_lock lock(state.mutex);
    state.changed.wait(lock, [] { return state.queue.empty(); });
}

extern "C" {

hipError_t hipInit(unsigned) { return hipSuccess; }
hipError_t hipRuntimeGetVersion(int* version) { return give(version, HIP_VERSION); }
hipError_t hipGetDeviceCount(int* count) { return give(count, 1); }
hipError_t hipGetDevice(int* index) { return give(index, 0); }
hipError_t hipSetDevice(int index) { return index ? hipErrorInvalidDevice : hipSuccess; }
hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t) { return give(bytes, MEMORY_BYTES); }
hipError_t hipMemGetInfo(size_t* free, size_t* total) { return give(free, *total = MEMORY_BYTES); }
hipError_t hipDeviceSynchronize() { return wait(__func__); }
const char* hipGetErrorString(hipError_t status) { return status ? "an error of the simulated device" : "no error"; }

hipError_t hipGetDeviceProperties(hipDeviceProp_t* facts, int) {
    *facts = {};
    snprintf(facts->name, sizeof facts->name, "Simulated AMD GPU");
    snprintf(facts->gcnArchName, sizeof facts->gcnArchName, "%s", arch());
    facts->multiProcessorCount = units(), facts->warpSize = wave_size(), facts->maxThreadsPerBlock = 1024;
    facts->totalGlobalMem = MEMORY_BYTES, facts->sharedMemPerBlock = SHARED_BYTES, facts->l2CacheSize = 4 << 20;
    return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int) {
    switch (attribute) {
        case hipDeviceAttributeMultiprocessorCount: return give(value, units());
        case hipDeviceAttributeWarpSize: return give(value, wave_size());
        case hipDeviceAttributeMaxSharedMemoryPerBlock: return give(value, SHARED_BYTES);
        case hipDeviceAttributeMaxGridDimX: return give(value, INT32_MAX);
        case hipDeviceAttributeWallClockRate: return give(value, 100'000);
        default: return give(value, 0);
    }
}

hipError_t hipMalloc(void** address, size_t size) {
    trace(__func__, std::to_string(size).c_str());
    if (size > MEMORY_BYTES) return hipErrorOutOfMemory;
    void* start = mmap(nullptr, size + 2 * MARGIN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return hipErrorOutOfMemory;
    const std::lock_guard lock(state.mutex);
    state.allocations[*address = static_cast<char*>(start) + MARGIN] = size;
    return hipSuccess;
}

hipError_t hipFree(void* address) {
    if (!address) return hipSuccess;
    if (const hipError_t status = wait(__func__)) return status;
    const std::lock_guard lock(state.mutex);
    const auto found = state.allocations.extract(address);
    if (!found) return hipErrorInvalidValue;
    munmap(static_cast<char*>(address) - MARGIN, found.mapped() + 2 * MARGIN);
    return hipSuccess;
}

hipError_t hipMemPtrGetInfo(void* address, size_t* size) {
    const std::lock_guard lock(state.mutex);
    const auto found = state.allocations.find(address);
    return found == state.allocations.end() ? hipErrorInvalidValue : give(size, found->second);
}

hipError_t hipHostMalloc(void** address, size_t size, unsigned) { return hipMalloc(address, size); }
hipError_t hipHostFree(void* address) { return hipFree(address); }
hipError_t hipHostGetDevicePointer(void** address, void* host, unsigned) { return give(address, host); }
hipError_t hipMemcpy(void* to, const void* from, size_t size, hipMemcpyKind) { return copy(__func__, to, from, size); }
hipError_t hipMemcpyWithStream(void* to, const void* from, size_t size, hipMemcpyKind, hipStream_t) {
    return copy(__func__, to, from, size);
}
hipError_t hipMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                       hipMemcpyKind) {
    if (width > to_pitch || width > from_pitch) return hipErrorInvalidPitchValue;
    if (const hipError_t status = wait(__func__)) return status;
    for (size_t row = 0; row < height; ++row)
        memmove(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch, width);
    return hipSuccess;
}
hipError_t hipMemcpyAsync(void* to, const void* from, size_t size, hipMemcpyKind, hipStream_t) {
    return queue(__func__, [=] { memmove(to, from, size); });
}
hipError_t hipMemsetAsync(void* to, int byte, size_t size, hipStream_t) {
    return queue(__func__, [=] { memset(to, byte, size); });
}

hipError_t hipStreamCreate(hipStream_t* stream) { return trace(__func__), give(stream, new ihipStream_t); }
hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned) { return hipStreamCreate(stream); }
hipError_t hipStreamDestroy(hipStream_t stream) { return destroy(stream); }
hipError_t hipStreamSynchronize(hipStream_t) { return wait(__func__); }
hipError_t hipStreamWaitEvent(hipStream_t, hipEvent_t, unsigned) { return trace(__func__), hipSuccess; }

hipError_t hipEventCreate(hipEvent_t* event) { return give(event, new ihipEvent_t); }
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned) { return hipEventCreate(event); }
hipError_t hipEventDestroy(hipEvent_t event) { return destroy(event); }
hipError_t hipEventSynchronize(hipEvent_t) { return wait(__func__); }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t) {
    return queue(__func__, [reached = event->reached] { *reached = Clock::now(); });
}
hipError_t hipEventElapsedTime(float* ms, hipEvent_t start, hipEvent_t stop) {
    return give(ms, std::chrono::duration<float, std::milli>(*stop->reached - *start->reached).count());
}

hipError_t hipStreamBeginCapture(hipStream_t, hipStreamCaptureMode) { return give(&state.capture, new ihipGraph); }
hipError_t hipStreamEndCapture(hipStream_t, hipGraph_t* graph) {
    return give(graph, std::exchange(state.capture, nullptr));
}
hipError_t hipGraphDestroy(hipGraph_t graph) { return destroy(graph); }
hipError_t hipGraphExecDestroy(hipGraphExec_t graph) { return destroy(graph); }
hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* made, hipGraph_t graph, unsigned long long) {
    return give(made, new hipGraphExec{*graph});
}
hipError_t hipGraphLaunch(hipGraphExec_t graph, hipStream_t) {
    return queue(__func__, [steps = graph->steps] { for (const Work& step : steps) step(); });
}

// An image is what kernel-compiler writes: a library for the host, perhaps after a code object for the GPU.
hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
    trace(__func__);
    const char* bytes = static_cast<const char*>(image);
    Elf64_Ehdr header;
    for (;; bytes += elf_size(header)) {
        if (strncmp(bytes, ELFMAG, SELFMAG)) return hipErrorInvalidImage;
        memcpy(&header, bytes, sizeof header);
        if (header.e_machine == EM_X86_64) break;
    }
    std::string path = std::string(setting("TMPDIR", P_tmpdir)) + "/kernel-XXXXXX";
    const int file = mkstemp(path.data());
    const bool written = write(file, bytes, elf_size(header)) == ssize_t(elf_size(header));
    *module = written ? static_cast<hipModule_t>(dlopen(path.c_str(), RTLD_LAZY)) : nullptr;
    close(file), unlink(path.c_str());
    if (written && !*module) fprintf(stderr, "%s\n", dlerror());
    return *module ? hipSuccess : hipErrorInvalidImage;
}

hipError_t hipModuleLoad(hipModule_t* module, const char* path) {
    std::ifstream file(path, std::ios::binary);
    return hipModuleLoadData(module, std::string(std::istreambuf_iterator<char>(file), {}).c_str());
}

hipError_t hipModuleUnload(hipModule_t) { return hipSuccess; }  // its kernels may still be in the queue

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
    const auto entry = reinterpret_cast<Entry>(dlsym(module, (std::string("launch.") + name).c_str()));
    const auto shared = static_cast<char**>(dlsym(module, "shared.bounds"));
    return entry ? give(function, new ihipModuleSymbol_t{name, {entry, {shared[0], shared[1]}}}) : hipErrorNotFound;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                                 unsigned x, unsigned y, unsigned z, unsigned, hipStream_t, void**, void** extra) {
    return launch(function, {blocks_x * x, blocks_y * y, blocks_z * z}, {x, y, z}, extra);
}

hipError_t hipExtModuleLaunchKernel(hipFunction_t function, unsigned threads_x, unsigned threads_y, unsigned threads_z,
                                    unsigned x, unsigned y, unsigned z, size_t, hipStream_t stream, void**,
                                    void** extra, hipEvent_t start, hipEvent_t stop, unsigned) {
    if (start) (void)hipEventRecord(start, stream);
    const hipError_t status = launch(function, {threads_x, threads_y, threads_z}, {x, y, z}, extra);
    if (stop) (void)hipEventRecord(stop, stream);
    return status;
}

hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                            unsigned, hipStream_t, void**) {
    return hipErrorNotSupported;
}
}
