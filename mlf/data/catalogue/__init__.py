"""The known data sets, and fetching them."""
