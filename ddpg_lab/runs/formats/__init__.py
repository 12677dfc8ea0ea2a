"""What earlier releases stored, turned into what this one stores."""
