# Jobs side by side on this machine. Needs the `joblib` extra.
defaults:
  - joblib

# Each worker holds a torch and a model, so memory runs out before cores do.
n_jobs: 4
batch_size: 1
