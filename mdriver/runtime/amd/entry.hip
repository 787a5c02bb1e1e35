// Appended to a user's source. It instantiates the kernel that MDRIVER_ENTRY names, and records which symbol that is.
using MdriverKernel = decltype(&MDRIVER_ENTRY);
extern "C" __attribute__((device, used)) const MdriverKernel MDRIVER_ENTRY_POINTER = &MDRIVER_ENTRY;
