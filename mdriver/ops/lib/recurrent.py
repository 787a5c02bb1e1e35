"""What rnn and rnn_seq share."""

from dataclasses import replace

from mdriver.core.driver_form import DriverForm
from mdriver.core.op import BACKWARD_DATA, BACKWARD_WEIGHTS, FORWARD

PASSES = FORWARD, replace(BACKWARD_DATA, with_earlier="-F 3"), replace(BACKWARD_WEIGHTS, with_earlier="-F 0")
DRIVER_FORM = DriverForm(timing_flags="-t 1 -w 1", verifies_one_call=lambda problem: True)
