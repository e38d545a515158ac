"""Follows the systems that compile kernels at run time, and has them compile those that are to be debugged again.

Unlike the rest of the agent it also runs under `catch`, and its frames are shown as glue. Each system's part is loaded
only once the program has imported that system, and may then import the standard library.
"""
