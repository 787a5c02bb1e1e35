"""`--driver`: commands go to an installed MIOpenDriver, and its text becomes records."""
