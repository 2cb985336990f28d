"""The HTML of `report.html`."""
