"""Everything that is drawn: plots, tables, live training and replays."""
