"""The differentiable neural computer. It sees arrays only.

Axes: T steps, F input features, H controller units, N cells, W word size, R read heads, O outputs.
"""
