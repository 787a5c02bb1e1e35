"""Verify and time one deep-learning GPU kernel. The command line is the public interface; every module is internal."""

__version__ = "0.1.0"
