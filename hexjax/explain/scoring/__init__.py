"""How well the explainers do."""
