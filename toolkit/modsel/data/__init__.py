"""Files and example data sets, as polars frames."""
