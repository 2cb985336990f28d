"""Run a model on a PrivateUse1 device, to see which kernels the dispatcher asks that device for."""
