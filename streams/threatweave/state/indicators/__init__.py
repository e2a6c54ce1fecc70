"""One current record for each value that documents or analysts call malicious."""
