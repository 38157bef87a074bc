"""Records and a protocol to evidence. An engine knows no file and no benchmark by name."""
