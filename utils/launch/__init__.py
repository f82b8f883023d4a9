"""Starting jobs: run folders, torchrun, Slurm and sweeps."""
