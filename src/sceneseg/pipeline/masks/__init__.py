"""From the network's answers to masks, on a surface of any size."""
