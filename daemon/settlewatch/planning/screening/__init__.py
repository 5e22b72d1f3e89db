"""Which prices look wrong, how much each matters, and which of them to flag.

`records`, `selection` and `sentences` load only NumPy. The other modules load Numba.
"""
