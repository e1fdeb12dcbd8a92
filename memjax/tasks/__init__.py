"""Tasks for a DNC, and the protocol that an environment follows."""
