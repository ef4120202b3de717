"""The same Richardson-Lucy step in other tools, for scripts/compare-peers and scripts/gpu-check."""
