"""What must work even where `import rldecon` fails: the command, and naming missing libraries."""
