"""Drawing what a sweep found: `report.html` and `tables/`."""
