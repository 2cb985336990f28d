# One Slurm array task for each job. Needs the `submitit` extra, and the project on a shared file system.
defaults:
  - submitit_slurm

timeout_min: 60
cpus_per_task: 2
array_parallelism: 32
