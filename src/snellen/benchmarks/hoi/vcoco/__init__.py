"""V-COCO: its files, its official rules and its rules for typing an error."""
