"""The device contract, its three back ends, their compilers and the code-object cache."""
