"""What XLA fused, what it did not, and why.

Only XLA has these questions, so this is the one analysis that may know its kinds of op and its libraries by name.
"""
