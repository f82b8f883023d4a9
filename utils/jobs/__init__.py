"""From a script to the jobs that it starts, and from a job to its configs."""
