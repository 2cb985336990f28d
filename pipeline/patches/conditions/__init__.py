"""When a patch applies: parsing, checking and folding conditions."""
