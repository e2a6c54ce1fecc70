"""Where results go: files, topics, SIEMs and platforms, behind one interface."""
