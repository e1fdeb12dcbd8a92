"""The speed of the DNC's paths, beside pytorch-dnc's."""
