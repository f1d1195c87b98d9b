"""Many runs from one experiment file, on this machine or on a Slurm cluster."""
