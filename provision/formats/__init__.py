"""Writers for other programs and for terminals. Import the one that is needed: some are slow to load."""
