"""Memory tracking: from a trace to the steps that a prediction drew on.

Axes: E examples, T steps, Q explained steps, N cells, R read heads, C chunks.
"""
