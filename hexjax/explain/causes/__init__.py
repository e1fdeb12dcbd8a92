"""Why this outcome? What it rested on, by replays of any `Playable`."""
