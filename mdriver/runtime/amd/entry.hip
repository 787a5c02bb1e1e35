// Appended to a user's source. It instantiates the kernel that MDRIVER_ENTRY names, and records which symbol that is.
extern "C" __attribute__((device, used)) const auto MDRIVER_ENTRY_POINTER = &MDRIVER_ENTRY;
