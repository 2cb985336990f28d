"""Limits on input, far above real use. Past one, a file is refused before it can exhaust the machine."""

TEXT_BYTES = 32 * 2**20
"""Size of a file that is read whole, and of one archive member after unpacking."""

NESTING = 100
"""Depth of lists and mappings."""

VALUES = 1_000_000
"""Values in one YAML or JSON document, counting each YAML alias at its expanded size."""

ARCHIVE_MEMBERS = 100_000
"""Members of one archive."""

CONFIG_VALUES = 20_000
"""Values in one file under `conf/`."""

CONFIG_NESTING = 20
"""Depth of lists and mappings in a file under `conf/`."""
