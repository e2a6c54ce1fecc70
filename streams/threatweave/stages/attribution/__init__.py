"""What clusters need beyond ConRE: onion addresses, lone identifiers and owners' names."""
