"""What a server keeps: its database, its uploaded files, and backups of both."""
