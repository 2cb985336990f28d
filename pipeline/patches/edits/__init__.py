"""Find the replacements that are edited copies of their originals, and put them as `edit` records."""
