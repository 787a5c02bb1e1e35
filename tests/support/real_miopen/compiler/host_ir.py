"""Edits the LLVM IR of GPU kernels to suit x86-64. Each gets an entry `launch.NAME`, which takes packed arguments."""

import re

# Each pattern starts with plain text, which is found many times faster.
EDITS = (
    (r"\ntarget (datalayout|triple) .*", ""),
    (r'"target-(cpu|features)"="[^"]*"|"denormal-fp-math[^"]*"="[^"]*"', ""),
    # Shared memory is static data, since one block runs at a time. It must be visible, or barriers would not cover it.
    (r"(\n@\S+ =) external .*addrspace\(3\) global .*", r"\1 hidden alias i8, ptr @dynamic.shared"),
    (r"(\n@\S+ =) .*addrspace\(3\) global", r"\1 hidden global"),
    (r"(\n@\S+ = extern_weak) dso_local protected", r"\1"),
    (r", addrspace\(\d+\)", ""),
    (r" addrspace\(\d+\)", ""),
    (r"addrspacecast\b", "bitcast"),
    (r" noalias\b(?!\.)", ""),  # other threads do write there, between barriers
    (r" amdgpu_kernel ", " "),
    # The GPU's instructions become calls of the functions in simulator.cpp.
    (r"\ndeclare .*@llvm\.amdgcn\..*", lambda line: line[0].replace(" immarg", "")),
    (r"@llvm\.(amdgcn\.[\w.]+)", lambda name: "@" + name[1].replace(".", "_")),
    (r"@llvm\.readsteadycounter", "@amdgcn_s_memrealtime"),
)
ADDITIONS = """
@dynamic.shared = hidden global [65536 x i8] zeroinitializer, align 64
declare float @assembly_dpp_add(float, i32, i32, i32, i32) convergent
declare void @assembly_barrier() convergent
"""


def split(items):
    """At the commas outside brackets."""
    parts, depth = [""], 0
    for character in items:
        depth += (character in "(<[{") - (character in ")>]}")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part]


def type_of(parameter):
    return re.match(r"<.*?>|\S+", parameter)[0]


def entry(name, parameters):
    """The packed arguments lie as the members of a structure would."""
    members, lines, passed = [], [], []
    for i, parameter in enumerate(split(parameters)):
        in_place = re.search(r"byref\((.*?)\) align", parameter)
        kind = type_of(parameter)
        members.append(in_place[1] if in_place else kind)
        lines.append(f"%at{i} = getelementptr %arguments.{name}, ptr %packed, i32 0, i32 {i}")
        lines.append(f"%value{i} = " + (f"bitcast ptr %at{i} to ptr" if in_place else f"load {kind}, ptr %at{i}"))
        passed.append(f"{kind} %value{i}")
    lines += [f"call void @{name}({', '.join(passed)}) noinline", "ret void"]
    header = f"%arguments.{name} = type {{ {', '.join(members)} }}\ndefine void @launch.{name}(ptr %packed) {{"
    return "\n".join([header, *lines, "}"])


def assembly(name, result, text, constraints, operands):
    """A function for inline assembly. It knows barriers, and the sums across lanes that batch norm uses."""
    kinds = [type_of(operand) for operand in split(operands)]
    inputs = [rule for rule in split(constraints) if rule[0] not in "=~"]
    values = [f"%in{i}" for i in range(len(kinds))]
    lines = [
        f"define internal {result} @{name}({', '.join(map(' '.join, zip(kinds, values, strict=True)))}) convergent {{"
    ]
    for step, instruction in enumerate(map(str.strip, text.split(r"\0A"))):
        if add := re.match(r"v_add_f32 \$(\d) \$\1 \$\1 ?row_(shr|bcast):(\d+)", instruction):
            i, masks = int(add[1]), dict(re.findall(r"(\w+)_mask:(\w+)", instruction))
            shift, broadcast = (add[3], 0) if add[2] == "shr" else (0, add[3])
            rows, banks = (int(masks.get(mask, "f"), 16) for mask in ("row", "bank"))
            numbers = f"i32 {shift}, i32 {broadcast}, i32 {rows}, i32 {banks}"
            lines.append(f"%sum{step} = call float @assembly_dpp_add(float {values[i]}, {numbers})")
            values[i] = f"%sum{step}"
        elif instruction == "s_barrier":
            lines.append("call void @assembly_barrier()")
        elif instruction and not instruction.startswith(("s_nop", "s_waitcnt")):
            # An undefined symbol, so that only a kernel that gets here ends the process.
            missing = f"{name}.{step}.{instruction.split()[0]}"
            lines.insert(0, f'declare void @"{missing}"()')
            lines.append(f'call void @"{missing}"()')
    # Each result is the operand that is tied to it.
    tied = {int(rule): i for i, rule in enumerate(inputs) if rule.isdigit()}
    whole = "" if result == "void" else "poison"
    if not result.startswith("{"):
        whole = values[tied[0]] if tied else whole
    else:
        for slot, i in tied.items():
            lines.append(f"%out{slot} = insertvalue {result} {whole}, {kinds[i]} {values[i]}, {slot}")
            whole = f"%out{slot}"
    return "\n".join([*lines, f"ret {result} {whole}", "}"])


def for_host(ir):
    kernels = re.findall(r"^define .*amdgpu_kernel void @([\w.$]+)\((.*?%\w+|)\)(?: [^,]|$)", ir, re.M)
    added = [entry(name, parameters) for name, parameters in kernels]

    def call_instead(found):
        name = f"assembly.{len(added)}"
        added.append(assembly(name, *found.groups()))
        return f"call {found[1]} @{name}({found[4]})"

    ir = re.sub(r'call (?:contract )?(.+?) asm (?:sideeffect )?"([^"]*)", "([^"]*)"\((.*)\)', call_instead, ir)
    ir = "\n".join([ir, *added])
    for pattern, replacement in EDITS:
        ir = re.sub(pattern, replacement, ir)
    return ir + ADDITIONS
