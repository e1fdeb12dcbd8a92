"""Why this command? What the agent's choice rested on."""
