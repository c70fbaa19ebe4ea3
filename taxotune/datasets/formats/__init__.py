"""One module for each file format. All of them give a `Table` of raw rows."""
