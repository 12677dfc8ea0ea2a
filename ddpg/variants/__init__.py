"""Each option is a subclass that holds only its difference. `table` puts them together."""
