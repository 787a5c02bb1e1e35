"""One job of any op, as stages: plan, select, time, verify; and the record that is made of their results."""
