"""Teaching a quick model with the answers of a sweep's shipped one."""
