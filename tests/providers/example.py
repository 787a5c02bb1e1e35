"""The files of the example solver, in the copy that the `edit` fixture makes."""

from tests.support import SMALL

LINE = f"{SMALL} -s 1 -i 2 --solver mine/my_solver.py"
SOLVER, KERNEL, HEADER = "my_solver.py", "my_kernel.hip", "block_sum.h"
