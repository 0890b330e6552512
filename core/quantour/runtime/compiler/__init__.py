"""Numba's compiler, spared the work that our kernels do not need.

Everything that leans on Numba's internals is here, and changes nothing outside our own kernels.
"""
