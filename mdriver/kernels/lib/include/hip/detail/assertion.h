// No include guard: as in C, each inclusion of <cassert> looks at NDEBUG again.
#undef assert
#if defined(NDEBUG)
#define assert(...) static_cast<void>(0)
#else
#define assert(...) ((__VA_ARGS__) ? static_cast<void>(0) : __FAIL(#__VA_ARGS__))
#endif
