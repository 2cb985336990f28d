"""A port of tinyformer to other hardware, as the monkey patches that patches/port.yaml lists."""
