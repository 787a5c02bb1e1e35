// Appended to a kernel compiled for the host: unpacks the argument buffer and calls the kernel named MDRIVER_ENTRY.
#include "fiber.h"

#if defined(MDRIVER_CHECKS_ACCESSES)
#include "checks.h"
#else
#define MDRIVER_UNCHECKED
#endif

namespace executor {

struct Parameter {
    unsigned offset, size;
};

// Walks over parameters as C lays them out.
struct Layout {
    unsigned end = 0;

    template <class Value> Parameter next() {
        end = (end + alignof(Value) - 1) / alignof(Value) * alignof(Value) + sizeof(Value);
        return {unsigned(end - sizeof(Value)), sizeof(Value)};
    }

    template <class Value> Value read(const char* arguments) {
        Value value;
        __builtin_memcpy(&value, arguments + next<Value>().offset, sizeof(Value));
        return value;
    }
};

template <class... Values> void call(void (*kernel)(Values...), const char* arguments) {
    struct Call {
        Call(void (*kernel)(Values...), Values... values) { kernel(values...); }
    };
    Layout layout;
    Call{kernel, layout.read<Values>(arguments)...};  // only braces evaluate from left to right
}

template <class... Values> int describe(void (*)(Values...), Parameter* parameters) {
    Layout layout;
    if (parameters) ((*parameters++ = layout.next<Values>()), ...);
    return sizeof...(Values);
}

}  // namespace executor

using MdriverKernel = decltype(&MDRIVER_ENTRY);  // for a plain message if the name fits no function, or several

#pragma GCC visibility push(default)

// The first access sets `current`, without which none can be checked.
extern "C" MDRIVER_UNCHECKED void mdriver_entry(executor::Fiber* fiber, const char* arguments) {
    executor::current = fiber;
    executor::call(MDRIVER_ENTRY, arguments);
}

// Returns their number, and fills in the list unless that is null.
extern "C" int mdriver_parameters(executor::Parameter* list) { return executor::describe(MDRIVER_ENTRY, list); }

// An address inside this library's thread-local storage, where its __shared__ variables live.
extern "C" void* mdriver_storage() { return &executor::current; }

#pragma GCC visibility pop

// The linker puts every `extern __shared__` array here.
__attribute__((visibility("hidden"), aligned(16))) MDRIVER_APART thread_local char mdriver_extern_shared[128 << 10];
