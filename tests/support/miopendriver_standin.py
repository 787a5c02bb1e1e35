"""Prints what MIOpenDriver is documented to print. -n picks a mishap; each call is noted in calls.txt."""

import os
import sys
import time

words = sys.argv[1:]
if words == ["--version"]:
    sys.exit(print(f"MIOpen (version: {os.environ.get('STANDIN_VERSION', '3.5.1')})"))
with open("calls.txt", "a") as calls:  # noqa: PTH123
    print(os.environ["HIP_VISIBLE_DEVICES"], *words, file=calls)
with open("variables.txt", "a") as variables:  # noqa: PTH123
    print(*(f"{name}={text}" for name, text in sorted(os.environ.items()) if "MIOPEN" in name), file=variables)
base, flags = words[0], dict(zip(words[1::2], words[2::2], strict=True))
mishap = {"91": "wrong", "92": "abort", "93": "hang", "94": "run", "95": "refuse", "96": "mute"}.get(flags.get("-n"))
if flags.get("-n") == "97" and "STANDIN_WELL" not in os.environ:
    os.kill(os.getpid(), 9)
ms, verify = float(os.environ.get("STANDIN_MS", "0.125")), flags.get("-V", "1") == "1"
forw = int(flags.get("-F", flags.get("--forw", "0")))

print("MIOpenDriver", *words)
if base.endswith("Infer"):
    sys.exit(print("FAILED: Invalid Base Input Argument\nUsage: ./driver *base_arg* *other_args*"))
if mishap == "refuse":
    sys.exit(print("Fatal: no such thing\nParseCmdLineArgs() FAILED, rc = 1") or 1)
print("MIOpen(HIP): Info [Search] a candidate FAILED", file=sys.stderr)
gpu = os.environ.get("STANDIN_GPU", "Stand-in GPU")
print(f"Timestamp: 2026-03-02 09:15:04 UTC; ROCm: 7.1.0; MIOpen Driver: 3.5.1; GPU Model: 8 x {gpu}; AMDGPU Driver: 6")
sys.stdout.flush()
if mishap == "hang" and "STANDIN_WELL" not in os.environ:
    os.fork()
    time.sleep(600)
if mishap == "mute":
    sys.exit(0)

if base.startswith("conv"):
    if flags.get("-w") == "2":
        print("Warm-up: RunWarmupFindForwardGPU() FAILED")
    passes = [("Forward", "Forward Convolution"), ("Backward Data", "Backward Convolution Data")]
    for bit, (direction, what) in zip(
        (1, 2, 4), [*passes, ("Backward Weights", "Backward Convolution Weights")], strict=True
    ):
        if (forw or 7) & bit:
            if mishap == "abort" and bit == 2:
                print("Memory access fault by GPU node-1", flush=True)
                os.abort()
            if mishap == "run" and bit == 4:
                sys.exit(print(f"RunBackwardGPU() FAILED, rc = 0x60000\n{what} FAILED: 1.79769e+308 > 3e-06"))
            print(f"MIOpen {direction} Conv. Algorithm: 5, Solution: {100 + bit}/ConvAsm{bit}")
            print(f"GPU Kernel Time {direction} Conv. Elapsed: {ms * bit:f} ms (average)")
            wrong = mishap == "wrong" and bit == 2
            if verify:
                print(what, "FAILED: 0.5 > 0.0082" if wrong else "Verifies OK on GPU reference (0.0002 < 0.0082)")
elif base.startswith("bnorm"):
    backward = flags.get("-b") == "1"
    print(f"GPU Kernel Min Time Forward Batch Normalization Elapsed: {0 if backward else ms / 2:f} ms")
    if backward:
        print(f"GPU Kernel Min Time Backwards Batch Normalization Elapsed: {ms / 2:f} ms")
        print(f"GPU Kernel Avg Time Backward Batch Normalization Elapsed: {ms:f} ms")
    else:
        print(f"GPU Kernel Avg Time Forward Batch Normalization Elapsed: {ms:f} ms, for 9 iterations.")
    if mishap == "wrong":
        print("Forward batch norm verification FAILED on output: 0.3")
    elif verify:
        print("Backwards Prop" if backward else "Forward", "Batch Norm Verifies on CPU and GPU.")
else:
    for direction in {1: ["Forward"], 2: ["Backward"]}.get(forw, ["Forward", "Backward"]):
        if mishap == "abort" and direction == "Backward":
            sys.exit(139)
        print(f"GPU Kernel Min Time {direction} Activation Elapsed: {ms:g} ms")
        wrong = mishap == "wrong" and direction == "Backward"
        print(
            "Difference in neuron back-propagation: 1 too large" if wrong else f"{direction} Activation Verifies on CPU"
        )
