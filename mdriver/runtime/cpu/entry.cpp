// Appended to a kernel compiled for the host: unpacks the argument buffer and calls the kernel named MDRIVER_ENTRY.

namespace executor {

struct Unpacker {
    const char* bytes;
    unsigned long offset = 0;

    template <class Value> Value next() {
        offset = (offset + alignof(Value) - 1) / alignof(Value) * alignof(Value);
        Value value;
        __builtin_memcpy(&value, bytes + offset, sizeof(Value));
        offset += sizeof(Value);
        return value;
    }
};

template <class... Values> void call(void (*kernel)(Values...), Unpacker arguments) {
    struct Call {
        Call(void (*kernel)(Values...), Values... values) { kernel(values...); }
    };
    Call{kernel, arguments.next<Values>()...};  // only braces evaluate from left to right
}

}  // namespace executor

extern "C" void mdriver_entry(executor::Fiber* fiber, const char* arguments) {
    executor::current = fiber;
    executor::call(MDRIVER_ENTRY, {arguments});
}

// An address inside this library's thread-local storage, where its __shared__ variables live.
extern "C" void* mdriver_storage() { return &executor::current; }
