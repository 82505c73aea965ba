"""Many runs of the firmware's kernels, compiled for the host, and their statistics."""
